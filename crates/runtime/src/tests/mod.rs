mod dataflow;
mod functions;
mod net;
mod partial_runs;
mod queues;
mod random_graphs;
mod rewrites;
mod sessions;

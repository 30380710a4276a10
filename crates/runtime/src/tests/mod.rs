mod dataflow;
mod functions;
mod net;
mod random_graphs;
mod rewrites;
mod sessions;

mod dataflow;
mod net;
mod random_graphs;
mod rewrites;
mod sessions;

//! Eager dispatch, the optimiser, the executor, sessions and model loading.

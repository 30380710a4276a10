//! Checkpoints, SavedModel files and file access.

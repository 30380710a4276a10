//! The ferroflow command.

//! Graphs and functions: building, import and export.

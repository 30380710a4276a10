"""The ferroflow command, library and headers. There is no Python API: see `ferroflow --help`."""

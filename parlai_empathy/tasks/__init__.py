"""The benchmarks: one file or folder for each, with its published figures."""

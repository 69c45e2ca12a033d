"""Run a declared table of experiments, each a pair of stock parlai commands."""

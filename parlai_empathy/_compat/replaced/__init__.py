"""Wrappers for released names that were replaced, each under its released module's path."""

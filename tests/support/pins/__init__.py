"""Observe a release as plain data, which `pin_release.py` saves and tests/released compares."""

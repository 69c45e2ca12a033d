"""Listeners that pick their reply from a pool."""

"""Released names of `metrics`."""

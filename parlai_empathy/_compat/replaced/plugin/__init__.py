"""Released names of `plugin`."""

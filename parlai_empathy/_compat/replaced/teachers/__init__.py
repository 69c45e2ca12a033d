"""Released names of `teachers`."""

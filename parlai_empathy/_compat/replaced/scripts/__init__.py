"""Released names of `scripts`, whose work is now in `cli`."""

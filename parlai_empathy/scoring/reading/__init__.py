"""Read a file or a collection of replies or references into rows."""

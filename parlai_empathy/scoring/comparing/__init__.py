"""Which runs may stand side by side, and which of their differences are more than chance."""

"""Models in the place of human raters, and how far they agree with the real ones."""

"""One table that is fit to print, with its methods paragraph and references."""

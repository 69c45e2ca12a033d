"""What was taken out of the released `corpora` package."""

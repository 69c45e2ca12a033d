"""What was taken out of the released `robot` package."""

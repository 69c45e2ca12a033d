"""What was taken out of the released `scoring` package."""

"""What was taken out of the released `report` package."""

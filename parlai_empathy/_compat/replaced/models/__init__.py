"""What was taken out of `models`."""

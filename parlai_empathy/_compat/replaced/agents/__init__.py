"""What was taken out of `agents`."""

"""What has left the released `judge` package."""

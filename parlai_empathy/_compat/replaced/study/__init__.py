"""What has left the released `study` package."""

"""What a report opens with: which system leads on what, and whether that is significant."""

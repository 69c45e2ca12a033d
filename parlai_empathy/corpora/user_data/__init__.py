"""Read the user's own conversations and messages, in whatever layout they come."""

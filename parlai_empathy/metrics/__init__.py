"""Pure functions over replies, ranks and ratings. Imports neither ParlAI nor torch."""

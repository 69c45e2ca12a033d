"""Whole conversations between a bot and a simulated help-seeker."""

"""ParlAI agents: thin, over models."""

"""Registration with ParlAI, and the repairs that ParlAI 1.7.2 needs."""

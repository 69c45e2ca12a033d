"""Run a study on Mechanical Turk, or in ParlAI's crowdsourcing tasks."""

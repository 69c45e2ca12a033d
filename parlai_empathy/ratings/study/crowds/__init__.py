"""Run a study on Prolific, on Mechanical Turk, or in ParlAI's crowdsourcing tasks."""

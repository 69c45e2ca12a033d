"""Find, download, verify and read corpora. Imports neither ParlAI nor torch."""

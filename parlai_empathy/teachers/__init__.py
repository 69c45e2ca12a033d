"""ParlAI teachers and metric hooks: thin, over corpora and metrics."""

"""Trained models and training data, in the formats of other libraries."""

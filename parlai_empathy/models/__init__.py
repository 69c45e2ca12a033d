"""Encoders, retrievers and their storage. Imports torch, but not ParlAI."""

"""Pretrained text encoders, and BERTScore."""

"""Cross-encoders, and the second stage in which one reorders a retriever's best replies."""

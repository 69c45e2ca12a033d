"""How labels, scores, verdicts and replies are read. `parser` is the way in."""

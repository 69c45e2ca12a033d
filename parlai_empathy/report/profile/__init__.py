"""The profile of each run, beside that of the gold replies. It is known by its columns alone."""

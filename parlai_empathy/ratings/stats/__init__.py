"""Statistics on plain lists of ratings: estimates, tests, agreement and correlation."""

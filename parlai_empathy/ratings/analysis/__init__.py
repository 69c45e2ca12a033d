"""From a set of ratings to its tables, whoever or whatever rated."""

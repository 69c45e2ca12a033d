"""Read ratings that were collected elsewhere."""

"""Task, Model and Metric; the evaluation that joins them; and the runs that it saves."""

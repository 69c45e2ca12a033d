"""Cards for simulated help-seekers, and the rubric that goes with those in crisis."""

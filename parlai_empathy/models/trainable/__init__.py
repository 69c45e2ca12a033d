"""What the models that learn have in common: their settings, their step and their files."""

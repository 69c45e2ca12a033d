"""Classifiers, and the labels that they put before a listener's text."""

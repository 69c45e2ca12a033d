"""Rubrics, rating sets and their analysis. A judge and a study are two sources of ratings."""

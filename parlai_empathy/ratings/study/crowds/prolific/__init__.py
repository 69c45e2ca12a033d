"""Hire and pay raters through Prolific's API. They work on the pages of `serve`."""

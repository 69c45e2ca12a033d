"""Tuning for CPUs. Private torch operations and process-wide settings stay in here.

`switch` turns it all off.
"""

"""Tuning for CPUs. ONNX Runtime, oneDNN and process-wide settings stay in here.

`switch` turns it all off.
"""

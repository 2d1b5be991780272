"""Devices, their settings, the profiler and custom kernels."""

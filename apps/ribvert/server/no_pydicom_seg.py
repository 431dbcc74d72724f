"""Installed as `pydicom_seg`, which MONAI Label imports as it starts, for converters that ribvert never calls.

The real one works with neither pydicom 3 nor NumPy 2. Where it is installed all the same, Python prefers it to this.
"""

"""The adapter between MONAI Label and the library."""

"""A studies folder: its scans, every label that was ever submitted for them, and whom they were handed to."""

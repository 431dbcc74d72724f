"""Fractures, and things that only look like them, made in the ribs of real scans."""

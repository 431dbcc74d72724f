"""Many scans in one run: finding them, working through them, resuming, and their tables."""

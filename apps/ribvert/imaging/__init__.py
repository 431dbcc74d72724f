"""Reading and checking scans, and all geometry."""

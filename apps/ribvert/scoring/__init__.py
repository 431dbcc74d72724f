"""`ribvert evaluate`: weights against the labels of a studies folder."""

"""Pictures for checking results."""

"""From a site's labels to weights that serve: a round of fine-tuning, and the check that it must pass."""

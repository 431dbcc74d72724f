"""Public collections, taken into a studies folder as they unpack."""

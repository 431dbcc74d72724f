"""The parts from which the phantoms are drawn."""

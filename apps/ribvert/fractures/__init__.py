"""Rib fractures: the proposal network, the simulator that it learns from, and the chest-wall summary."""

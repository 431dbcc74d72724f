"""Rib segmentation, tracing and counting."""

"""Gradient models: the potential, its reference, its distribution and its likelihood."""

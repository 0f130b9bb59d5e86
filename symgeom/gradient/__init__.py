"""Gradient models: the potential, its certificate, its distribution, and scoring."""

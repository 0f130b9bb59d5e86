"""The symbolic results of a gradient model."""

"""T. Sei, "Gradient modeling and information geometry"."""

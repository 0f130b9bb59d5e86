"""S. Eguchi, "A statistical model via generalized mean"."""

"""What is proved of a function of one variable: its pieces, zeros, limits and infimum."""

"""The parts of `GradientDensity`: its layers, the search for them, and what is reported."""

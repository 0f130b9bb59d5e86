"""What is computed at one point, as steps of a program that kernels and exports print."""

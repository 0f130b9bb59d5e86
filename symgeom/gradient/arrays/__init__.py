"""Gradient models that run as array programs, in which no sum is ever expanded.

`reading` turns a potential into a program, `hessian` derives g and G from that in G's own
structure, `density` adds log p and Newton's method, and `batch` the derivatives in the parameters.
"""

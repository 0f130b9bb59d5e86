"""Gradient models that run as array programs, in which no sum is ever expanded.

`reading` (for sums) and `terms` turn a potential into a program. `hessian` derives g and G in G's
structure, `density` adds log p and Newton's method, and `lowering` and `transport` run those.
`batch` has the derivatives in the parameters, and `guesses` the starts of a fit.
"""

"""Numeric evidence: a claim's values at points, to many digits and with error bounds.

`search` drives. `points`, `special_points` and `minima` choose the points; `trial_functions` and
`interpolants` stand in for arbitrary functions. `findings` compares the sides at one point, with
values from `evaluator`. Nothing here calls the prover.
"""

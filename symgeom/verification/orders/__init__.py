"""Claims with O, o and ~.

`verdicts` reads them as `comparisons` of sizes, and weighs the `expansions` of the prover against
the `ratios` at points.
"""

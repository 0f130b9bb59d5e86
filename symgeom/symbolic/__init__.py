"""sympy alone: reading text, folded nodes, matrix calculus, expectation rules, proofs."""

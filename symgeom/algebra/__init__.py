"""sympy alone: text, functions, declarations, folded nodes, normal forms and time limits."""

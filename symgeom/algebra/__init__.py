"""Symbolic tools: parsing, functions, declarations, folded nodes, normal forms and time limits."""

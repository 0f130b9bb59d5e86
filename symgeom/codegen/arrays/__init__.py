"""Array programs: elementwise formulas joined by linear maps that are data.

`nodes` has the operations, `graph` builds them and `calculus` differentiates them. `matrices` and
`factors` give sparse matrices and their factors as programs, and `rounding` bounds the errors.
`steps` groups a program into `kernels`, and `schedule` runs those. For machine code, `polynomials`
merges the linear steps, `runs` finds what can be compiled together, and `tiles` assembles each
run as a table of calls to `routines`.
The size of a program does not grow with its arrays.
"""

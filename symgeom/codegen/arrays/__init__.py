"""Array programs: elementwise formulas joined by linear maps that are data.

`graph` has the operations, each with its value and its derivatives. `calculus` differentiates a
program, `matrices` and `factors` give sparse matrices and their factors as programs, `schedule`
runs one, and `rounding` bounds its errors. The size of a program does not grow with its arrays.
"""

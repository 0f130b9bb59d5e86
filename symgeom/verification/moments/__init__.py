"""Claims with E, Var, Cov and P.

`linearity` writes each of them in means of single products. `laws` works those out under named
laws, and `bounds` proves inequalities between those that stay unknown. `outcomes` checks all this
on finite laws, from the definitions alone. `vectors` reduces a claim about random vectors
to one about matrices. `verdicts` puts them together.
"""

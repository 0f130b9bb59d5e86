"""Series at infinity, in powers, logarithms and exponentials, that carry their remainder.

`expand` reads a formula into a `series` of `monomials`, and `signs` finds the conditions on its
constants. The prover of `verification` shares only the `forms` of special functions: it must show
each sign on a whole region, where a derivation here may assume one and report it.
"""

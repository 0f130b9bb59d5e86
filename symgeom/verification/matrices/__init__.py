"""Claims about matrices, of fixed or symbolic size.

`verdicts` drives. The evidence is the claim written out by `entries`, at the exact matrices of
`trials`. `proofs` shares none of that: it compares the `normal_form` of each side, a polynomial in
letters that `groebner` reduces, with the help of `determinants`, `differentials` and `squares`.
`partitions` extends that form to blocks and Kronecker products, and `ranks` says where the trials
are no evidence.
"""

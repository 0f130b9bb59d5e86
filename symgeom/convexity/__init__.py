"""Prove or refute that a potential gives a density: G ≻ 0 everywhere, and g onto.

`certificate` is the driver. `split` sorts the potential into terms, and `exact` rids it of floats.
`terms` bounds the Hessian of each term, by what `profiles` proves of functions of one variable, and
`joint` has the methods for terms whose separate bounds are too weak. `region` adds the bounds up,
`ends` deals with a support, and `refutation` seeks a counterexample. `indexed` is for arrays.

All numbers are exact or enclosed by `interval`. A method that does not apply raises `Unproved`.
"""

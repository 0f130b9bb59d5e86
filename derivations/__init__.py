"""Two papers, recomputed formula by formula with symgeom's public interface.

`checks` and `claims` know nothing of either paper: copy them to check your own.
"""

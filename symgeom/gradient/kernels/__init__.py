"""Numbers for a potential in a few variables, whose G is written out entry by entry."""

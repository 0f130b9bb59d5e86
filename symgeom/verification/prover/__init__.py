"""Exact proofs of scalar claims, by rules that hold on the whole of a region.

`cases` drives, and splits the region wherever a sign is open. `values` builds each side from the
leaves up, with `limits`, `derivatives` and `antiderivatives`. `identities` and `inequalities`
settle what is left. All of them ask `regions` for signs, and `functions` for domains.
"""

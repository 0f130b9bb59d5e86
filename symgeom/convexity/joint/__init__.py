"""Proofs for several terms at once, where a bound on each term alone is too weak."""

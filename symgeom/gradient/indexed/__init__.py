"""Potentials with arrays and sums over indices."""

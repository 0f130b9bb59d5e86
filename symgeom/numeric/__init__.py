"""Numerical methods with no sympy: batched linear algebra, Newton steps, roots and quadrature."""

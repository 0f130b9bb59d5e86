"""Exact integrals and expectations, by rules that read the structure of a formula.

`integrals` and `sums` change variables, `terms` expands the integrand into monomials, `standard`
integrates each, and `algebra.normal_form` cancels. `algebra.assumptions` decides the signs that
convergence needs, and `cases` adds the special values at which a form differs.
"""

from symgeom.integrals.means import expectation, integrate_by_rules, sum_by_rules
from symgeom.integrals.unevaluated import NumericIntegral, NumericSum

__all__ = ["NumericIntegral", "NumericSum", "expectation", "integrate_by_rules", "sum_by_rules"]

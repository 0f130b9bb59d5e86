"""The nodes with which other packages write their own stable forms."""

from symgeom.symbolic.functions.nodes import (
    Composite,
    Exp,
    Expm1,
    Fold,
    Gap,
    Log1p,
    Primitive,
    Select,
    Shift,
)

__all__ = ["Composite", "Exp", "Expm1", "Fold", "Gap", "Log1p", "Primitive", "Select", "Shift"]

"""Arrays from stored data, which may be damaged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symgeom.errors import InputError
from symgeom.numeric.blocks import Array


def stored_array(fields: Mapping[str, Any], key: str, *shape: int) -> Array:
    """Return a field that must hold finite numbers in this shape."""
    array = np.array(fields[key])
    if array.shape != shape or array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise InputError(f"{key!r} is not an array of finite numbers with shape {shape}")
    return array.astype(float)

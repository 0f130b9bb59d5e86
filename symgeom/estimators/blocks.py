"""The blocks of columns in a quasi-linear predictor: as given, or found by clustering."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from symgeom.errors import InputError
from symgeom.estimators.design import Design
from symgeom.estimators.fitting import check_count
from symgeom.numeric.blocks import Array

Blocks = list[list[int]]


def is_count(groups: Any) -> bool:
    """Say whether `groups` asks for blocks to be found."""
    return groups is None or isinstance(groups, numbers.Number)


def found_blocks(design: Design, count: Any, trend: Array) -> Blocks:
    """Cluster standardised columns by Ward's method, each signed to rise with the outcome.

    Columns that mark the same kind of case then correlate positively, however they were coded,
    and those that mark different kinds do not.
    """
    width = len(design.Z)
    count = min(2, width) if count is None else check_count(count, "groups")
    if count > width:
        raise InputError(
            f"{count} blocks from n_features={width} columns would leave an empty block. "
            "Ask for fewer."
        )
    if count in (1, width):
        return [part.tolist() for part in np.split(np.arange(width), count)]
    C, signs = design.correlations, np.where(design.Z @ trend < 0, -1.0, 1.0)
    own = C.diagonal()
    gaps = (own[j] + own[j + 1 :] - 2 * s * (signs * C[j])[j + 1 :] for j, s in enumerate(signs))
    tree = ward(np.sqrt(np.concatenate(list(gaps)).clip(0)))
    tree[:, 2] = np.arange(len(tree))  # with tied heights, a cut could give too few blocks
    labels = fcluster(tree, count, "maxclust")
    return [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels)]


def given_blocks(groups: Any, width: int, names: Sequence[str]) -> tuple[list[Any], Blocks]:
    """Return the blocks' names, and their columns as positions."""
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InputError(f"groups is {groups!r}, but must be a number or lists of columns.")
    named = dict(groups) if isinstance(groups, Mapping) else dict(enumerate(groups))
    if not named:
        raise InputError("groups is empty. Give at least one block of columns.")
    return list(named), [_block(key, columns, width, names) for key, columns in named.items()]


def _block(key: Any, columns: Any, width: int, names: Sequence[str]) -> list[int]:
    if isinstance(columns, slice):
        columns = range(width)[columns]
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise InputError(
            f"block {key!r} is {columns!r}, not a list of columns. "
            "Write groups as in [[0, 1], [2, 3]]."
        )
    columns = list(columns)
    if len(columns) == width and all(isinstance(column, bool | np.bool_) for column in columns):
        columns = np.flatnonzero(columns)
    positions = [_position(key, column, width, names) for column in columns]
    if not positions:
        raise InputError(f"block {key!r} is empty. Give it a column, or remove it.")
    if len(set(positions)) < len(positions):
        raise InputError(f"block {key!r} lists a column twice. Remove the repeat.")
    return positions


def _position(key: Any, column: Any, width: int, names: Sequence[str]) -> int:
    if isinstance(column, str):
        if column not in names:
            known = f"its columns are {list(names)}" if names else "it has no column names"
            raise InputError(f"block {key!r} names {column!r}, which X lacks: {known}.")
        return names.index(column)
    is_whole = isinstance(column, numbers.Integral) and not isinstance(column, bool)
    if not (is_whole and -width <= column < width):
        raise InputError(
            f"block {key!r} holds {column!r}, which is no column of X with n_features={width}. "
            "Give names, positions from 0, or a mask of all the columns."
        )
    return int(column) % width


def are_disjoint(blocks: Blocks) -> bool:
    """Say whether no column is in two blocks."""
    return len(set().union(*blocks)) == sum(map(len, blocks))

"""The exceptions. All derive from `SymgeomError`, and each gives the cause and the remedy."""

import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class SymgeomError(Exception):
    """Base class of every error that symgeom raises on purpose."""


class InputError(SymgeomError, ValueError):
    """A formula, value, table or file that cannot be used as given."""


class NotConvexError(SymgeomError):
    """A potential that is shown to have no density.

    Attributes
    ----------
    witness : ndarray of shape (m,) or None
        A point where the Hessian is not positive definite; None when it is growth that fails.
    """

    def __init__(self, message: str, witness: Any = None) -> None:
        super().__init__(message)
        self.witness = witness


class UncertifiedError(SymgeomError):
    """A potential whose convexity is neither proved nor refuted."""


class ConvergenceError(SymgeomError):
    """A solver or an integral that missed its tolerance.

    Attributes
    ----------
    attempt : object or None
        The unfinished result, where there is one.
    """

    def __init__(self, message: str, attempt: Any = None) -> None:
        super().__init__(message)
        self.attempt = attempt


class TimeLimitError(SymgeomError):
    """A symbolic computation that was stopped at its time limit."""


class MissingExtraError(SymgeomError, ImportError):
    """A feature that needs an optional package."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional module, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, which cannot be imported ({error}). "
            f"Install the '{extra}' extra: pip install 'symgeom[{extra}]'"
        ) from error


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join the first items with commas for a message, and count the others."""
    words = list(map(str, items))
    return ", ".join(words[:most]) + f" and {len(words) - most} more" * (len(words) > most)

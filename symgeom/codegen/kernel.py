"""Compiled expressions, as users call them."""

from functools import lru_cache
from typing import Any

from numpy.typing import ArrayLike

from symgeom.codegen.backends import check_backend
from symgeom.codegen.declared import Declared, declare
from symgeom.codegen.guard import GuardedRunner
from symgeom.codegen.runner import Runner, runner_for
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, as_floats, as_points

_guarded_runner = lru_cache(maxsize=256)(GuardedRunner)


class Kernel:
    """A compiled expression: ``kernel(x, params)``. `compile` makes one."""

    def __init__(self, declared: Declared, backend: str = "auto", guard: bool = True) -> None:
        self.declared, self.guard = declared, guard
        if guard:
            self._runner: Runner = _guarded_runner(declared, check_backend(backend))
        else:
            self._runner = runner_for(*declared.stable, check_backend(backend), "points")
        _ = self.source  # so that a function that the back end lacks is refused now

    def __call__(self, x: ArrayLike, params: ArrayLike = ()) -> Array:
        """Return the values, of shape ``(..., *shape)``, at points `x` of shape (..., m)."""
        points, shape = as_points(x, len(self.declared.variables))
        values = as_floats(params, "the parameters").reshape(-1)
        if len(values) != len(self.declared.params):
            raise InputError(
                f"{len(values)} parameter values were given, but the kernel needs one for each of "
                f"{[p.name for p in self.declared.params]}, in that order."
            )
        return self._runner.map(points, values).reshape((*shape, *self.declared.shape))[()]

    @property
    def source(self) -> str:
        """The source that runs now; x0, x1, … are the variables and p0, p1, … the parameters."""
        return self._runner.source

    @property
    def operations(self) -> dict[str, int]:
        """The operations for one point: ``"arithmetic"``, and the calls of each function."""
        return dict(self._runner.plan.operations)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.declared, self._runner.backend, self.guard)

    def __repr__(self) -> str:
        given = self.declared
        return f"Kernel(variables={given.variables}, params={given.params}, shape={given.shape})"


def compile(
    outputs: Any, variables: Any, params: Any = (), backend: str = "auto", *, guard: bool = True
) -> Kernel:
    """Compile expressions into a numeric function that is right to 1e-9 relative.

    Parameters
    ----------
    outputs : expression, text, nested list, Matrix or Array
    variables, params : symbols or names
        The m values that change from point to point, and those that do not. All are real.
    backend : {"auto", "numpy", "llvm"}
        By default machine code takes over from NumPy once that pays, if the extra ``fast`` is
        installed. ``"numba"`` is another name for ``"llvm"``.
    guard : bool
        Bound the error at each point, and recompute with more digits where it may pass 1e-9 of the
        value. Without the guard, a formula that cancels or leaves the range of doubles loses digits
        in silence.

    Returns
    -------
    Kernel
        ``kernel(x, params)`` maps points of shape (..., m) to values of shape
        ``(..., *outputs.shape)``. Where an expression has no real value, the result is NaN.

    Examples
    --------
    >>> import symgeom as sg
    >>> kernel = sg.compile("log(1 + exp(a*x))", "x", "a")
    >>> kernel([-40, 400], [2])
    array([1.80485139e-35, 8.00000000e+02])
    >>> sg.compile("(1 - cos(x))/x^2", "x")(1e-9).round(12)
    np.float64(0.5)
    """
    return Kernel(declare(outputs, variables, params), backend, guard)

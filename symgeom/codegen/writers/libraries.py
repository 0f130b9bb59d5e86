"""What differs between the NumPy, JAX and PyTorch files: a dialect, and a few short functions.

Each library defines ``_real``, which converts to float64, and ``_run``, which calls a formula.
``_spread`` adds row k of its values to column ``positions[k]`` of its result. ``_search``
repeats a step on each column of a state until its row ``done`` is 1. ``_implicit`` calls a search
for the x with g(x) = y, and takes its derivatives from those of Newton's step at the solution.
"""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from symgeom.codegen.printer import FOR, NUMPY, Dialect, python_templates
from symgeom.numeric.iteration import iterate


@dataclass(frozen=True)
class Library:
    """An array library. `imports` and `helpers` are written only if their key is used."""

    dialect: Dialect
    module: str
    imports: Mapping[str, str]
    table: str
    runtime: str
    helpers: Mapping[str, str]
    usage: str


_WHILE = """
def step(iteration, state):
    x = state.T
    [{state}] = state
    {body}
    return _rows(x, [{state}])

[{state}] = _search(step, {count}, _rows(x, [{state}]), -1)"""

# A value has an entry for each point, and in a sum also a leading axis for the terms.
_ARRAYS = {
    "constant": "_real({0}, x)",
    "weighted sums": "[{0}] = _weighted_sums(x, terms, [{0}], [{1}], {2})",
    "scatter": "out = _spread(out, {0}, _terms(x, terms, {1}))",
    "results": "out = _columns(x, [{0}])",
    "for": FOR,
    "while": _WHILE,
    "sum": "terms = {count}\n{body}",
    "point": "x[:, {0}]",
    "params": "params[{0}]",
    "numbers": "_real(_NUMBERS{0}[:, {1}, None], x)",
    "positions": "_POSITIONS{0}[:, {1}]",
    "term params": "params[_POSITIONS{0}[:, {1}, None]]",
}

_NUMPY_RUNTIME = '''\
def _real(values, like=None):
    return np.asarray(values, dtype=np.float64)


def _run(formula, x, params, width, shape):
    """Work in blocks of rows, to bound the memory. An unused branch may overflow harmlessly."""
    points, params, shape = _checked(x, params, width, shape)
    starts = range(0, max(len(points), 1), _BLOCK)
    with np.errstate(all="ignore"):
        blocks = [formula(points[start : start + _BLOCK], params) for start in starts]
    return np.concatenate(blocks).reshape(shape)[()]'''

_NUMPY_SPREAD = """\
def _spread(result, positions, values):
    np.add.at(result, (slice(None), positions), values.T)
    return result"""

_NUMPY_SEARCH = """\
def _search(step, count, state, done):
    _iterate(step, count, state, done, state)
    return state"""

_JAX_RUNTIME = '''\
def _real(values, like=None):
    return jnp.asarray(values, dtype=jnp.float64)


def _run(formula, x, params, width, shape):
    """Compute in float64, or refuse arguments that JAX has rounded to float32 on the way here."""
    if not jax.config.jax_enable_x64:
        is_traced = isinstance(jnp.zeros(()) + 1, jax.core.Tracer)
        leaves = jax.tree_util.tree_leaves((x, params))
        if is_traced or any(isinstance(leaf, jax.Array) for leaf in leaves):
            raise RuntimeError(
                "JAX is set to float32, and this code needs float64. Call "
                'jax.config.update("jax_enable_x64", True) before you make any array.'
            )
        # Before JAX 0.8, the switch is in jax.experimental.
        with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
            return _run(formula, x, params, width, shape)
    points, params, shape = _checked(x, params, width, shape)
    return formula(points, params).reshape(shape)'''

_JAX_FOR = """
def step(_, state):
    [{state}] = state
    {body}
    return [{state}]

[{state}] = _repeat(step, {count}, [{state}])"""

_JAX_REPEAT = '''\
def _repeat(step, count, state):
    """A loop that jit does not unroll. Its state must have its final shape from the start."""
    shape = jnp.broadcast_shapes(*(value.shape for value in jax.eval_shape(step, 0, state)))
    return jax.lax.fori_loop(0, count, step, [jnp.broadcast_to(value, shape) for value in state])'''

_JAX_SPREAD = """\
def _spread(result, positions, values):
    return result.at[:, positions].add(values.T)"""

_JAX_SEARCH = """\
def _search(step, count, state, done):
    def is_going(now):
        return (now[0] < count) & (now[1][done] == 0).any()

    def moved(now):
        return now[0] + 1, jnp.where(now[1][done] == 0, step(*now), now[1])

    return jax.lax.while_loop(is_going, moved, (_real(0), state))[1]"""

_JAX_IMPLICIT = """\
def _implicit(search, newton, y, params):
    @jax.custom_jvp
    def solve(y, params):
        x = jax.jit(search)(y, params)
        return x if isinstance(x, jax.core.Tracer) else _solved(x, y, params)

    @solve.defjvp
    def tangent(given, changes):
        x = solve(*given)
        return x, jax.jvp(lambda y, params: newton(jnp.hstack([x, y]), params), given, changes)[1]

    return solve(y, params)"""

_TORCH_RUNTIME = '''\
def _real(values, like=None):
    """Convert to float64, on the device of `like`. Tensors inside a list keep their gradients."""
    held = _first_tensor(values)
    like = held if like is None else like
    device = None if like is None else like.device
    if torch.is_tensor(values):
        return values.to(dtype=torch.float64, device=device)
    if held is not None:
        return torch.stack([_real(value, like) for value in values])
    if isinstance(values, float):  # a copy from the host would wait for a GPU to finish its work
        return torch.full((), values, dtype=torch.float64, device=device)
    if hasattr(values, "__array__"):
        values = values.__array__().copy()  # torch takes no table and no reversed view
    return torch.tensor(values, dtype=torch.float64, device=device)


def _first_tensor(values):
    if isinstance(values, (list, tuple)):
        for value in values:
            if (held := _first_tensor(value)) is not None:
                return held
    return values if torch.is_tensor(values) else None


def _run(formula, x, params, width, shape):
    points, params, shape = _checked(x, params, width, shape)
    return formula(points, params).reshape(shape)'''

_TORCH_SPREAD = """\
def _spread(result, positions, values):
    return result.index_add(1, positions.to(result.device), values.T)"""

_TORCH_SEARCH = """\
def _search(step, count, state, done):
    for iteration in range(count):
        is_going = state[done] == 0
        if not is_going.any():
            break
        state[:, is_going] = step(_real(iteration, state), state[:, is_going])
    return state"""

_TORCH_IMPLICIT = """\
def _implicit(search, newton, y, params):
    def step_from(x):
        return lambda y, params: newton(torch.hstack([x, y]), params)

    class Solve(torch.autograd.Function):
        @staticmethod
        def forward(y, params):
            return _solved(search(y, params), y, params)

        @staticmethod
        def setup_context(context, given, x):
            context.save_for_backward(x, *given)
            context.save_for_forward(x, *given)

        @staticmethod
        def backward(context, slope):
            x, *given = context.saved_tensors
            return torch.func.vjp(step_from(x), *given)[1](slope)

        @staticmethod
        def jvp(context, *changes):
            x, *given = context.saved_tensors
            transposed = torch.func.vjp(step_from(x), *given)[1]
            return torch.func.vjp(transposed, torch.zeros_like(x))[1](changes)[0]

        @staticmethod
        def vmap(batch, axes, y, params):
            y = y.expand(batch.batch_size, *y.shape) if axes[0] is None else y.movedim(axes[0], 0)
            if axes[1] is None:
                return Solve.apply(y.flatten(0, 1), params).unflatten(0, y.shape[:2]), 0
            return torch.stack(list(map(Solve.apply, y, params.unbind(axes[1])))), 0

    return Solve.apply(y, params)"""


def _private_source(function: Callable[..., object]) -> str:
    """Return the source of one of symgeom's functions, without the types that a file would lack."""
    tree = ast.parse(inspect.getsource(function).replace("def ", "def _", 1))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(tree)


LIBRARIES = {
    "numpy": Library(
        Dialect("NumPy", "numpy", {**NUMPY.templates, **_ARRAYS}),
        "np",
        {"np": "import numpy as np", "special": "from scipy import special"},
        "np.array([\n{rows}\n], dtype=np.{dtype})",
        _NUMPY_RUNTIME,
        {"_spread": _NUMPY_SPREAD, "_search": _NUMPY_SEARCH, "_iterate": _private_source(iterate)},
        "Results are float64 arrays.",
    ),
    "jax": Library(
        Dialect(
            "JAX", "jax", python_templates("jnp", "({0} ^ True)") | _ARRAYS | {"for": _JAX_FOR}
        ),
        "jnp",
        {
            "jax": "import jax\nimport jax.experimental",
            "jnp": "import jax.numpy as jnp",
            "np": "import numpy as np",
            "special": "from jax.scipy import special",
        },
        "np.array([\n{rows}\n], dtype=np.{dtype})",
        _JAX_RUNTIME,
        {
            "_spread": _JAX_SPREAD,
            "_repeat": _JAX_REPEAT,
            "_search": _JAX_SEARCH,
            "_implicit": _JAX_IMPLICIT,
        },
        'For jit, vmap and grad, first call jax.config.update("jax_enable_x64", True).',
    ),
    "torch": Library(
        Dialect("PyTorch", "torch", python_templates("torch", "({0} ^ True)") | _ARRAYS),
        "torch",
        {"torch": "import torch"},
        "torch.tensor([\n{rows}\n], dtype=torch.{dtype})",
        _TORCH_RUNTIME,
        {"_spread": _TORCH_SPREAD, "_search": _TORCH_SEARCH, "_implicit": _TORCH_IMPLICIT},
        "Results are float64 tensors on the device of x.",
    ),
}

"""What differs between the NumPy, JAX and PyTorch files: a dialect, and a few short functions.

Each library defines ``_real``, which converts to float64, and ``_run``, which calls a formula.
``_spread`` adds row k of its values to column ``positions[k]`` of its result.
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


# A value has an entry for each point, and in a sum also a leading axis for the terms.
_ARRAYS = {
    "constant": "_real({0}, x)",
    "add": "{0} = {0} + _terms(x, terms, {1}).sum(0)",
    "scatter": "out = _spread(out, {0}, _terms(x, terms, {1}))",
    "results": "out = _columns(x, [{0}])",
    "for": FOR,
    "sum": "terms = {count}\n{body}",
    "point": "x[:, {0}]",
    "params": "params[{0}]",
    "numbers": "_real(_NUMBERS{0}[:, {1}, None], x)",
    "positions": "_POSITIONS{0}[:, {1}]",
    "term params": "params[_POSITIONS{0}[:, {1}, None]]",
}

_NUMPY_WHILE = """
def step(iteration, state):
    x = state.T
    [{state}] = state
    {body}
    return np.stack(np.broadcast_arrays({state}))

state = np.stack(np.broadcast_arrays({state}))
_iterate(step, {count}, state, -1, state)
[{state}] = state"""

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

_TORCH_RUNTIME = '''\
def _real(values, like=None):
    """Convert to float64, on the device of `like`. Tensors inside a list keep their gradients."""
    if isinstance(values, (list, tuple)) and _holds_tensor(values):
        return torch.stack([_real(value, like) for value in values])
    device = None if like is None else like.device
    if torch.is_tensor(values):
        return values.to(dtype=torch.float64, device=device)
    if hasattr(values, "__array__"):
        values = values.__array__().copy()  # torch takes no table and no reversed view
    return torch.tensor(values, dtype=torch.float64, device=device)


def _holds_tensor(values):
    if isinstance(values, (list, tuple)):
        return any(_holds_tensor(value) for value in values)
    return torch.is_tensor(values)


def _run(formula, x, params, width, shape):
    points, params, shape = _checked(x, params, width, shape)
    return formula(points, params).reshape(shape)'''

_TORCH_SPREAD = """\
def _spread(result, positions, values):
    return result.index_add(1, positions.to(result.device), values.T)"""


def _private_source(function: Callable[..., object]) -> str:
    """Return the source of one of symgeom's functions, without the types that a file would lack."""
    tree = ast.parse(inspect.getsource(function).replace("def ", "def _", 1))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(tree)


LIBRARIES = {
    "numpy": Library(
        Dialect("NumPy", "numpy", {**NUMPY.templates, **_ARRAYS, "while": _NUMPY_WHILE}),
        "np",
        {"np": "import numpy as np", "special": "from scipy import special"},
        "np.array([\n{rows}\n], dtype=np.{dtype})",
        _NUMPY_RUNTIME,
        {"_spread": _NUMPY_SPREAD, "_iterate": _private_source(iterate)},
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
        {"_spread": _JAX_SPREAD, "_repeat": _JAX_REPEAT},
        'For jit, vmap and grad, first call jax.config.update("jax_enable_x64", True).',
    ),
    "torch": Library(
        Dialect("PyTorch", "torch", python_templates("torch", "({0} ^ True)") | _ARRAYS),
        "torch",
        {"torch": "import torch"},
        "torch.tensor([\n{rows}\n], dtype=torch.{dtype})",
        _TORCH_RUNTIME,
        {"_spread": _TORCH_SPREAD},
        "Results are float64 tensors on the device of x.",
    ),
}

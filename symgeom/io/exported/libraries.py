"""What differs between the NumPy, JAX and PyTorch files: a dialect, and a few short functions.

Each library defines ``_real``, which converts to float64, and ``_run``, which calls a formula.
``_spread`` adds column k of its values to column ``positions[k]`` of its result.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from symgeom.kernels.printer import JAX, NUMPY, TORCH, Dialect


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
    np.add.at(result, (slice(None), positions), values)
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

_JAX_SPREAD = """\
def _spread(result, positions, values):
    return result.at[:, positions].add(values)"""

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
    return result.index_add(1, positions.to(result.device), values)"""

LIBRARIES = {
    "numpy": Library(
        NUMPY,
        "np",
        {"np": "import numpy as np", "special": "from scipy import special"},
        "np.array([\n{rows}\n], dtype=np.{dtype})",
        _NUMPY_RUNTIME,
        {"_spread": _NUMPY_SPREAD},
        "Results are float64 arrays.",
    ),
    "jax": Library(
        JAX,
        "jnp",
        {
            "jax": "import jax\nimport jax.experimental",
            "jnp": "import jax.numpy as jnp",
            "np": "import numpy as np",
            "special": "from jax.scipy import special",
        },
        "np.array([\n{rows}\n], dtype=np.{dtype})",
        _JAX_RUNTIME,
        {"_spread": _JAX_SPREAD},
        'For jit, vmap and grad, first call jax.config.update("jax_enable_x64", True).',
    ),
    "torch": Library(
        TORCH,
        "torch",
        {"torch": "import torch"},
        "torch.tensor([\n{rows}\n], dtype=torch.{dtype})",
        _TORCH_RUNTIME,
        {"_spread": _TORCH_SPREAD},
        "Results are float64 tensors on the device of x.",
    ),
}

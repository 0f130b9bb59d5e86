"""The templates and helpers with which each language spells an array program."""

from symgeom.codegen.writers.arrays import Language
from symgeom.codegen.writers.c import C99
from symgeom.codegen.writers.javascript import JAVASCRIPT, translated
from symgeom.codegen.writers.libraries import LIBRARIES

_C_TEMPLATES = {
    "preamble": "#include <stdlib.h>",
    "table": "sg_table{0}",
    "numbers": "static const double {name}[] = {{\n{entries}\n}};",
    "indices": "static const int {name}[] = {{\n{entries}\n}};",
    "constant": "{0}",
    "lookup": "{0}[k]",
    "begin": "double *const work = (double *) malloc({size}*sizeof(double));\nif (!work) abort();",
    "array": "double *const {name} = work + {start};",
    "for": "for (int k = 0; k < {count}; ++k) {{",
    "end": "}}",
    "store": "{out}[k] = {value};",
    "zero": "for (int k = 0; k < {size}; ++k) {out}[k] = 0.0;",
    "add": "{at} += {value};",
    "product": "sg_product({out}, {a}, {b}, {p}, {q}, {r}, {ta}, {tb});",
    "largest": "for (int k = 0; k < {size}; ++k) {out}[k] = -INFINITY;\n"
    "for (int k = 0; k < {size}*{width}; ++k)\n"
    "    {out}[k/{width}] = fmax({out}[k/{width}], {a}[{index}[k]]);",
    "inverse": "sg_eliminate({a}, {order}, {work}, {out});",
    "log determinant": "{out}[0] = sg_eliminate({a}, {order}, {work}, NULL);",
    "columns": "(x + {start})",
    "named": "const double *const {name} = {value};",
    "params": "params",
    "scalar": "const double result = {value}[0];\nfree(work);\nreturn result;",
    "vector": "for (int k = 0; k < {size}; ++k) out[k] = {value}[k];\nfree(work);",
    "search": "for (int k = 0; k < {size}; ++k) {state}[k] = k < {m} ? {start}[k] : 0.0;\n"
    "for (int k = 0; k < {width}; ++k) {state}[{done} + 1 + k] = x[k];\n"
    "for (int move = 0; move < {count} && !{state}[{done}]; ++move) {{\n"
    "    const double iteration[] = {{move}};",
    "state": "({state} + {start})",
    "found": "    for (int k = 0; k <= {done}; ++k) {state}[k] = {value}[k];\n}}\n"
    "for (int k = 0; k < {m}; ++k) out[k] = {state}[{done}] > 0 ? {state}[k] : NAN;\nfree(work);",
}

_C_HELPERS = {
    "sg_product": """\
/* The p by r product of A and B, each of which may be stored as its transpose. */
static void sg_product(double *out, const double *A, const double *B, int p, int q, int r,
    int ta, int tb)
{
    for (int i = 0; i < p; ++i) {
        for (int j = 0; j < r; ++j) {
            double sum = 0.0;
            for (int k = 0; k < q; ++k) sum += A[ta ? k*p + i : i*q + k]*B[tb ? j*q + k : k*r + j];
            out[i*r + j] = sum;
        }
    }
}""",
    "sg_eliminate": """\
/* Return log det A, or NaN if det A is negative, and write the inverse to H unless it is NULL. */
static double sg_eliminate(const double *A, int n, double *U, double *H)
{
    double sum = 0.0, sign = 1.0;
    for (int k = 0; k < n*n; ++k) U[k] = A[k];
    for (int k = 0; H && k < n*n; ++k) H[k] = k % (n + 1) == 0;
    for (int k = 0; k < n; ++k) {
        int best = k;
        for (int i = k + 1; i < n; ++i) best = fabs(U[i*n + k]) > fabs(U[best*n + k]) ? i : best;
        const double pivot = U[best*n + k];
        sum += log(fabs(pivot));
        sign *= (pivot < 0) == (best == k) ? -1.0 : 1.0;
        for (int side = 0; side < 1 + (H != NULL); ++side) {
            double *const M = side ? H : U;
            for (int j = 0; j < n; ++j) {
                const double entry = M[best*n + j]/pivot;
                M[best*n + j] = M[k*n + j];
                M[k*n + j] = entry;
            }
        }
        for (int i = H ? 0 : k + 1; i < n; ++i) {
            const double factor = i == k ? 0.0 : U[i*n + k];
            for (int j = k; j < n; ++j) U[i*n + j] -= factor*U[k*n + j];
            for (int j = 0; H && j < n; ++j) H[i*n + j] -= factor*H[k*n + j];
        }
    }
    return sign > 0 ? sum : NAN;
}""",
}

# Each function keeps its arrays between calls.
_JS_TEMPLATES = {key: translated(text) for key, text in _C_TEMPLATES.items()} | {
    "preamble": "const sg_work = [];",
    "numbers": "const {name} = new Float64Array([\n{entries}\n]);",
    "indices": "const {name} = new Int32Array([\n{entries}\n]);",
    "begin": "",
    "array": "const {name} = sg_work[{number}] ??= new Float64Array({size});",
    "largest": "{out}.fill(-Infinity);\n"
    "for (let k = 0; k < {size}; ++k) for (let j = 0; j < {width}; ++j)\n"
    "    {out}[k] = Math.max({out}[k], {a}[{index}[k*{width} + j]]);",
    "columns": "sg_from(x, {start})",
    "state": "{state}.subarray({start})",
}
_JS_HELPERS = {name: translated(text) for name, text in _C_HELPERS.items()} | {
    "sg_from": "const sg_from = (x, start) => (start ? Array.prototype.slice.call(x, start) : x);"
}

# An array has a row for each entry, and a column for each point or one for all.
_PYTHON_TEMPLATES = dict.fromkeys(["preamble", "begin", "array", "for", "end"], "") | {
    "table": "_TABLE{0}",
    "constant": "_real({0}, x)[:, None]",
    "lookup": "{0}",
    "store": "{out} = _entries(x, {size}, {value})",
    "zero": "{out} = _entries(x, {size}, 0.0)",
    "add": "{out} = _added({out}, {at}, {value})",
    "product": "{out} = _product({a}, {b}, {p}, {q}, {r}, {ta}, {tb})",
    "largest": "{out} = _largest({a}[{index}], {size}, {width})",
    "inverse": "{out} = _inverse({a}, {order})",
    "log determinant": "{out} = _log_determinant({a}, {order})",
    "columns": "x.T[{start}:{stop}]",
    "named": "{name} = {value}",
    "params": "params[:, None]",
    "scalar": "out = _by_point(x, {value})",
    "vector": "out = _by_point(x, {value})",
    "search": "parts = {start}, _entries(x, {done} + 1 - {m}, 0.0), x.T\n"
    "{state} = XP.vstack([_by_point(x, part).T for part in parts])\n\n"
    "def step(move, {state}):\n"
    "    iteration = _by_point({state}.T, _entries(x, 1, move)).T",
    "state": "{state}[{start}:{stop}]",
    "found": "    return XP.vstack([_by_point({state}.T, {value}).T, {state}[{done} + 1 :]])\n\n"
    "{state} = _search(step, {count}, {state}, {done})\n"
    "out = XP.where({state}[{done}] > 0, {state}[:{m}], XP.nan).T",
}

_PYTHON_HELPERS = {
    "_entries": '''\
def _entries(x, size, value):
    """Return the value with a row for each of `size` entries."""
    value = _real(value, x)
    return XP.broadcast_to(value, (size, value.shape[-1] if value.ndim else 1))''',
    "_by_point": """\
def _by_point(x, values):
    return XP.broadcast_to(values, (values.shape[0], x.shape[0])).T""",
    "_added": '''\
def _added(total, rows, values):
    """Return the total with row k of the values added to its row ``rows[k]``."""
    n = values.shape[1] if total.shape[1] == 1 else total.shape[1]
    total, values = XP.broadcast_to(total, (len(total), n)), XP.broadcast_to(values, (len(rows), n))
    ADD''',
    "_product": '''\
def _product(A, B, p, q, r, ta, tb):
    """The p by r product at each point. Either factor may be stored as its transpose."""
    A = A.reshape(q, p, A.shape[1]).swapaxes(0, 1) if ta else A.reshape(p, q, A.shape[1])
    B = B.reshape(r, q, B.shape[1]).swapaxes(0, 1) if tb else B.reshape(q, r, B.shape[1])
    if A.shape[2] == 1:
        return (A[:, :, 0] @ B.reshape(q, r*B.shape[2])).reshape(p*r, B.shape[2])
    product = XP.moveaxis(A, 2, 0) @ XP.moveaxis(B, 2, 0)
    return product.reshape(A.shape[2], p*r).T''',
    "_largest": """\
def _largest(values, size, width):
    return XP.amax(values.reshape(size, width, values.shape[1]), 1)""",
    "_inverse": '''\
def _inverse(A, order):
    """A singular matrix spoils only its own point."""
    matrices = A.T.reshape(A.shape[1], order, order)
    INVERT
    return inverses.reshape(A.shape[1], order*order).T''',
    "_log_determinant": """\
def _log_determinant(A, order):
    sign, value = XP.linalg.slogdet(A.T.reshape(A.shape[1], order, order))
    return (value + XP.log(sign))[None]""",
}

_ADD = {
    "numpy": "total = total.copy()\n    np.add.at(total, rows, values)\n    return total",
    "jax": "return total.at[rows].add(values)",
    "torch": "return total.index_add(0, rows.to(total.device), values)",
}
_INVERT = {
    "numpy": """try:
        inverses = np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.slogdet(matrices).sign[:, None, None] == 0
        inverses = np.linalg.inv(np.where(is_singular, np.nan, matrices))""",
    "jax": "inverses = jnp.linalg.inv(matrices)",
    "torch": "inverses = torch.linalg.inv_ex(matrices).inverse",
}


def _python(target: str) -> Language:
    library = LIBRARIES[target]
    tables = {
        kind: "{name} = " + library.table.format(rows="{entries}", dtype=dtype)
        for kind, dtype in (("numbers", "float64"), ("indices", "int64"))
    }
    templates, helpers = (
        {
            name: text.replace("XP", library.module)
            .replace("ADD", _ADD[target])
            .replace("INVERT", _INVERT[target])
            for name, text in texts.items()
        }
        for texts in (_PYTHON_TEMPLATES, _PYTHON_HELPERS)
    )
    return Language(library.dialect, templates | tables, helpers, False, target != "numpy")


LANGUAGES = {
    "c": Language(C99, _C_TEMPLATES, _C_HELPERS, True),
    "js": Language(JAVASCRIPT, _JS_TEMPLATES, _JS_HELPERS, True),
} | {target: _python(target) for target in _ADD}

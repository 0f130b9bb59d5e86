"""What the quick paths of a C file share: exp and log from tables, and fused multiply-adds.

A call into the C library costs as much as a small model's whole arithmetic, as it also makes the
caller store every register. These functions are compiled into their callers.
"""

import math

from symgeom.codegen.printer import wrapped
from symgeom.codegen.writers.unit import WIDTH

TEMPLATES = {name: f"sg_{name}({{0}})" for name in ("exp", "expm1", "log")}

# GCC's target_clones would choose at load time, which crashes under -fsanitize=thread, and in a
# static program with a stack protector or profiling.
PREAMBLE = """\
#include <stdint.h>

/* GCC also compiles each quick path with fused multiply-adds, for the processors that have them. */
#if __GNUC__ >= 8 && defined(__x86_64__) && defined(__GLIBC__) \\
    && !defined(__cplusplus) && !defined(SG_PORTABLE)
#define SG_CAN_FUSE __builtin_cpu_supports("fma")
#define SG_FUSED __attribute__((target("fma"), optimize("fp-contract=fast"))) static
#define SG_INLINE __attribute__((always_inline)) static inline
#else
#define SG_CAN_FUSE 0
#define SG_FUSED static
#define SG_INLINE static inline
#endif

typedef union { double value; uint64_t bits; } sg_double;"""


def _table(name: str, values: list[float]) -> str:
    entries = wrapped(", ".join(map(repr, values)), 4, WIDTH, 0)
    return f"static const double {name}[] = {{\n{entries}\n}};"


_INVERSES = [64 / (64 + j) for j in range(64)]

HELPERS = {
    "sg_powers": _table("sg_powers", [2 ** (j / 64) for j in range(64)]),
    "sg_exp_plus": f"""\
/* exp(t) + c for |t| < 700, from t = r + k log(2)/64. A sum with 1.5 * 2^52 rounds to a whole k. */
SG_INLINE double sg_exp_plus(double t, double c)
{{
    const sg_double k = {{{64 / math.log(2)!r}*t + {1.5 * 2**52!r}}};
    const double r = t - {math.log(2) / 64!r}*(k.value - {1.5 * 2**52!r}), s = r*r;
    sg_double power = {{sg_powers[k.bits & 63]}};
    power.bits += k.bits >> 6 << 52;
    return (c ? power.value + c : power.value)
        + power.value*(r + s*(1/2.0 + r*(1/6.0)) + s*s*(1/24.0 + r*(1/120.0)));
}}""",
    "sg_exp": "SG_INLINE double sg_exp(double t) { return sg_exp_plus(t, 0.0); }",
    "sg_expm1": "SG_INLINE double sg_expm1(double t) { return sg_exp_plus(t, -1.0); }",
    "sg_logs": _table("sg_logs", [e for a in _INVERSES for e in (a, 0.0 - math.log(a))]),
    "sg_log": f"""\
/* log t for 1e-300 < t < 1e300, from t = 2^k c (1 + r). The table holds 1/c and log c. */
SG_INLINE double sg_log(double t)
{{
    sg_double z = {{t}};
    const uint64_t top = (z.bits + ((uint64_t) 1 << 45)) >> 46;
    const int k = (int) (top >> 6) - 1023;
    const double *const row = sg_logs + 2*(top & 63);
    z.bits -= (uint64_t) k << 52;
    const double r = z.value*row[0] - 1.0, s = r*r;
    return ({math.log(2)!r}*k + row[1] + r + s*(r*(1/3.0) - 1/2.0))
        + s*s*(r*(1/5.0) - 1/4.0 - s*(1/6.0));
}}""",
}

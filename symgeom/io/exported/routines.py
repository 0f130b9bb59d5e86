"""The routines of a model or of a user's expressions, from the formulas that the kernels run."""

from collections.abc import Sequence
from functools import partial

import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient import pointwise
from symgeom.gradient.evaluator import Evaluator
from symgeom.gradient.jets import jet, potential_jet
from symgeom.gradient.log_density import LIFT, LogDensity
from symgeom.gradient.pointwise import Factors, Search, Vector
from symgeom.gradient.split import Split
from symgeom.gradient.tangents import Tangents
from symgeom.io.exported.guards import guarded_plan
from symgeom.io.exported.layout import Block, Inverse, Loop, Routine, numbered
from symgeom.io.exported.ridges import Group, gather
from symgeom.kernels import Program, make_plan
from symgeom.kernels.declared import Declared
from symgeom.numeric.linalg import pairs
from symgeom.symbolic.functions.nodes import Select

MOST_VARIABLES, MOST_WRITTEN_TERMS = 32, 1000


def expression_routine(declared: Declared, name: str, guarded: bool) -> Routine:
    """Return the routine of a user's own expressions."""
    x, p = numbered("x", len(declared.variables)), numbered("p", len(declared.params))
    block = Block((guarded_plan if guarded else make_plan)(*declared.program()), x + p)
    return Routine(name, "The formula in the header", x, block, declared.shape)


class ModelRoutines:
    """The routines of one potential. With `guarded`, they are safe to differentiate."""

    def __init__(self, split: Split, declared: LogDensity, prefix: str, guarded: bool) -> None:
        self.declared, self._image = declared, "normal" if declared.law.is_normal else "reference"
        self.prefix, self.guarded, self.m = prefix, guarded, len(split.variables)
        self._plan = partial(guarded_plan, cusps=True) if guarded else make_plan
        if self.m > MOST_VARIABLES:
            raise InputError(
                f"the model has {self.m} variables, and export is limited to {MOST_VARIABLES}, as "
                "it writes out the factors of the Hessian. Use the model's own methods."
            )
        self.split, self.groups = gather(split)
        if (terms := len(self.split.ridges) + len(split.rest)) > MOST_WRITTEN_TERMS:
            raise InputError(
                f"the potential has {terms} terms of different forms, and export is limited to "
                f"{MOST_WRITTEN_TERMS}. Terms c*f(w.x + b) that share one f are not counted."
            )
        self.x = numbered("x", self.m)
        self.entries = numbered("g", self.m) + [f"G{i}_{j}" for i, j in pairs(self.m)]

    def logpdf(self) -> Routine:
        """Return the routine of log p."""
        program, totals, values = self._start(self.split.variables)
        g, G = values[: self.m], values[self.m :]
        square = program.let(_dot(g, g))
        if self.guarded:  # where log det G is left out, a singular G must not reach the gradient
            is_left_out = self.declared.dominates(program, g)
            G = [
                program.let(Select(is_left_out, int(i == j), entry))
                for (i, j), entry in zip(pairs(self.m), G, strict=True)
            ]
        value = self.declared.steps(program, g, Factors(program, G, self.m).log_determinant())
        given = [*self.split.variables, *self.split.params]
        # NaN in g from arguments that hold none is what remains of an overflow.
        value = Select(
            _is_number(_dot(given, given)), Select(_is_number(square), value, -sp.oo), sp.nan
        )
        block = self._block(program, self.x + totals, [value])
        summary = "The log density"
        return Routine(f"{self.prefix}logpdf", summary, self.x, block, (), self._sums(), totals)

    def to_normal(self) -> Routine:
        """Return the routine of g."""
        program, totals, values = self._start(self.split.variables)
        return Routine(
            f"{self.prefix}to_{self._image}",
            f"The gradient g of psi, which has the {self._image} distribution under the model",
            self.x,
            self._block(program, self.x + totals, values[: self.m]),
            (self.m,),
            self._sums(self.m),
            totals[: self.m],
            keeps_shape=True,
        )

    def score(self) -> Routine:
        """Return the routine of ∂ₐ log p, which pairs the jet of ∂ₐψ with the slopes of log p."""
        m, (program, totals, values) = self.m, self._start(self.split.variables)
        # Beside a huge g, G may be singular only by rounding.
        lift = program.let(Select(self.declared.dominates(program, values[:m]), LIFT, 1))
        G = [
            entry * lift if i == j else entry
            for (i, j), entry in zip(pairs(m), values[m:], strict=True)
        ]
        factors = Factors(program, G, m)
        inverse = [factors.solve(list(column)) for column in sp.eye(m).tolist()]
        covector = list(self.declared.derivatives(program, values[:m], 1).values())
        kappa = self.declared.determinant_weight
        covector += [program.let(kappa * (1 + (i != j)) * inverse[j][i]) for i, j in pairs(m)]
        weights = [sp.Dummy() for _ in covector]
        carried = [f"by_{entry}" for entry in self.entries]
        spreads = [
            self._loop(group, self._scores(group.split, weights), weights, carried)
            for group in self.groups
            if group.split.params
        ]
        outputs = self._scores(self.split, covector) + (covector if spreads else [])
        sums = self._sums() if self.split.params else []
        return Routine(
            f"{self.prefix}score",
            "The derivative of the log density in each parameter",
            self.x,
            self._block(program, self.x + totals, outputs),
            (len(self.split.params),),
            sums,
            totals if sums else (),
            spreads,
            carried if spreads else (),
        )

    def from_normal(self) -> Inverse:
        """Return the search for the x with g(x) = y."""
        m, now, tolerance = self.m, Search.at(self.split.variables), sp.Dummy()
        y, state = [sp.Dummy() for _ in range(m)], now.flat()
        program, totals, values = self._start([*state, *y, tolerance])
        unit = sp.Rational(self.declared.law.unit)
        after = pointwise.newton_move(program, now, values, y, unit * tolerance)
        names = self.x + [_field_name(now, s) for s in state[m:]] + numbered("y", m) + ["tolerance"]
        block = self._block(program, names + totals, after.flat())
        summary = "One move of Newton's method with a line search, towards g(x) = y"
        move = Routine("_move", summary, names, block, (len(state),), self._sums(), totals)
        return Inverse(f"{self.prefix}from_{self._image}", move, m, state.index(now.done))

    def _scores(self, split: Split, covector: Vector) -> list[sp.Expr]:
        derived = Tangents(Evaluator(split), self.declared).first_derivatives()
        return [
            _dot(covector, jet(derived[a,], split.variables)) if (a,) in derived else sp.S.Zero
            for a in range(len(split.params))
        ]

    def _start(self, inputs: Vector) -> tuple[Program, list[str], list[sp.Expr]]:
        """Return a program, the names of the groups' totals that it also takes, and the jet."""
        totals = [sp.Dummy() for _ in self.entries] if self.groups else []
        program = Program([*inputs, *totals], self.split.params)
        values = potential_jet(program, self.split)
        if totals:
            values = [program.let(a + b) for a, b in zip(values, totals, strict=True)]
        return program, [f"sum_{entry}" for entry in self.entries[: len(totals)]], values

    def _block(self, program: Program, names: list[str], outputs: Vector) -> Block:
        plan = self._plan(program, outputs)
        return Block(plan, names + numbered("p", len(self.split.params)))

    def _sums(self, count: int | None = None) -> list[Loop]:
        loops = []
        for group in self.groups:
            steps = Program(())
            outputs = potential_jet(steps, group.split)[:count]
            loops.append(self._loop(group, outputs, steps=steps))
        return loops

    def _loop(
        self,
        group: Group,
        outputs: Vector,
        others: Vector = (),
        names: Sequence[str] = (),
        steps: Program | None = None,
    ) -> Loop:
        inputs = [*group.split.variables, *others, *group.numbers]
        program = Program(inputs, group.split.params, steps.definitions if steps else [])
        plan, rows = self._plan(program, outputs), group.rows
        return rows, Block(plan, [*self.x, *names, *rows.number_names, *rows.param_names])


def _dot(a: Vector, b: Vector) -> sp.Expr:
    return sp.Add(*map(sp.Mul, a, b))


def _is_number(square: sp.Expr) -> sp.Basic:
    """Return the test that a sum of squares is not NaN."""
    return sp.Ge(square, 0, evaluate=False)


def _field_name(search: Search, symbol: sp.Expr) -> str:
    for name, value in vars(search).items():
        if isinstance(value, Sequence) and symbol in value:
            return f"{name}{value.index(symbol)}"
    return next(name for name, value in vars(search).items() if value == symbol)

"""The log density of a fitted `GradientDensity`, as array programs over the tables of its layers.

Each layer maps the columns x to an image, and gives the logarithm of its Jacobian determinant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.algebra.functions.nodes import Exp, Expm1, Fold, Gap, Log1p, Select, below, equal
from symgeom.algebra.log_density import normal_log_density
from symgeom.codegen.arrays import graph
from symgeom.codegen.arrays.graph import gather, linear
from symgeom.codegen.arrays.matrices import full_product
from symgeom.codegen.arrays.nodes import Constant, Input, Largest, Level, Node
from symgeom.codegen.arrays.program import ArrayProgram
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.codegen.writers.array_languages import LANGUAGES
from symgeom.codegen.writers.arrays import Writer
from symgeom.codegen.writers.unit import Unit
from symgeom.convexity.split import T
from symgeom.errors import InputError
from symgeom.estimators.densities import layers
from symgeom.estimators.densities.columns import PROFILES, ColumnMap
from symgeom.estimators.densities.mixture import Branch, Mixture
from symgeom.exporting.routines import is_number, named_routine
from symgeom.gradient.pointwise.jets import profile_jet
from symgeom.numeric.blocks import Array

Image = tuple[Node, sp.Expr]


def density_unit(chain: layers.Chain, m: int, prefix: str, target: str) -> Unit:
    """Return the file that defines the log density of a chain of layers on m columns."""
    steps = _Steps(Writer(LANGUAGES[target]))
    given = steps.given(m, steps.writer.columns(0, m))
    x, terms, last = given, [], chain[-1]
    for layer in chain[:-1] if isinstance(last, Mixture) else chain:
        x, log_jacobian = steps.image(layer, x)
        x, term = steps.written([x, steps.node(log_jacobian)])
        terms.append(steps.symbol(term))
    value = steps.mixture(last, x) if isinstance(last, Mixture) else steps.normal(x)
    value = steps.let(sp.Add(value, *terms))
    # If no argument is NaN, a NaN comes from a bound or from an overflow.
    lost = Select(is_number(steps.total([steps.symbol(given) ** 2])), -sp.oo, sp.nan)
    (result,) = steps.written([steps.node(Select(is_number(Fold(value)), value, lost))])
    lines = steps.lines + steps.writer.lines("scalar", value=steps.names[result])
    routine = named_routine(prefix, "logpdf", m, (), [steps.writer.finished(lines)])
    return Unit([routine], 0, definitions=steps.writer.definitions())


class _Steps(ArrayProgram):
    """A program that is written layer by layer. `names` has the arrays that its `lines` define."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(())
        self.writer, self.lines, self.names = writer, list[str](), dict[Node, str]()

    def given(self, size: int, name: str) -> Node:
        self.names[node := Input(size, Level.POINTS)] = name
        return node

    def written(self, nodes: Sequence[Node], inputs: Mapping[Node, str] = {}) -> list[Node]:
        """Write the steps that lead to some nodes, and return their values as new inputs."""
        lines, names = self.writer.steps(Schedule(nodes), {**self.names, **inputs})
        self.lines += lines
        return [self.given(node.size, name) for node, name in zip(nodes, names, strict=True)]

    def known(self, values: Array) -> sp.Symbol:
        return self.symbol(Constant(values))

    def image(self, layer: layers.Layer, x: Node) -> Image:
        if isinstance(layer, layers.Affine):
            z = Gap(self.symbol(x), self.known(layer.centre)) / self.known(layer.scale)
            log_jacobian = layer.forward(layer.centre)[1]
            return linear(sparse.csr_array(layer.matrix.T), self.node(z)), sp.Float(log_jacobian)
        if isinstance(layer, layers.Bounded):
            return self._bounded(layer, x)
        if isinstance(layer, layers.ShearedTails):
            return self._sheared(layer, x)
        if isinstance(layer, layers.Tails):
            return self._tails(layer, x, slice(None))
        if isinstance(layer, layers.Gradients):
            return self._gradients(layer, x)
        raise InputError("a mixture can be exported only as the last layer of a density.")

    def _bounded(self, layer: layers.Bounded, given: Node) -> Image:
        x, log_jacobian = given, sp.S.Zero
        for side, sign in enumerate((-1, 1)):
            if not len(at := np.flatnonzero(np.isfinite(layer.limits[side]))):
                continue
            tables = layer.limits, layer.ends, layer.width, layer.inset
            limit, end, width, inset = (self.known(table[side][at]) for table in tables)
            gap = self.let(sign * Gap(end, self.symbol(gather(x, at))))
            # A target may round the first side otherwise than the `ends` were rounded.
            is_at_limit = equal(self.symbol(gather(given, at)), limit) | equal(gap, 0)
            log_share = self.let(sp.log(-Expm1(-Select(is_at_limit, inset, gap) / width)))
            shift = self.node(-sign * (Select(is_at_limit, inset, 0) + width * log_share))
            x = graph.total([x, graph.scatter(shift, at, x.size)])
            log_jacobian -= self.total([log_share])
        return x, log_jacobian

    def _tails(self, layer: layers.Tails, given: Node, columns: slice) -> Image:
        x, let = self.symbol(given), self.let
        pairs = [
            list(map(self.known, getattr(layer, field.name)[:, columns]))
            for field in fields(layers.Tails)
        ]
        is_low, is_high = below(x, pairs[0][0]), below(pairs[0][1], x)
        start, length, rise, slope, width = (let(Select(is_low, *pair)) for pair in pairs)
        sign = let(Select(is_low, -1, 1))
        distance = let(Select(is_low | is_high, sign * Gap(x, start), 0))
        is_far = below(length, distance)
        t, a = let(Select(is_far, 1, distance / length)), let(length / rise)
        u, b = let(1 - t), let(slope * a)
        passed, left = let(t * (t + a * u)), let(u * (u + b * t))
        steepness = (b * t**2 + 2 * t * u + a * u**2) / (passed + left) ** 2
        far = let(Log1p(Select(is_far, Gap(distance, length), 0) / width * slope))
        moved = start + sign * (rise * passed / (passed + left) + width * far)
        log_jacobian = self.total([sp.log(steepness / a) - far])
        return self.node(Select(is_low | is_high, moved, x)), log_jacobian

    def _sheared(self, layer: layers.ShearedTails, x: Node) -> Image:
        terms = []
        for k, direction in enumerate(layer.shear):
            own = gather(x, np.array([k]))
            y, term = self._tails(layer, own, slice(k, k + 1))
            move = self.let(Gap(self.symbol(y), self.symbol(own)))
            x = self.node(self.symbol(x) + move * self.known(direction))
            terms.append(term)
        return x, sp.Add(*terms)

    def _gradients(self, layer: layers.Gradients, x: Node) -> Image:
        images, terms, start = list[Node](), list[sp.Expr](), 0
        for part in layer.parts:
            model, values = part.model, np.array(part.values)
            if model.covariates or not (model.law.is_normal and model.box.is_whole):
                raise InputError("a layer with a reference, support or covariate has no export.")
            density, stop = model.arrays.at(values).programs.density, start + len(model.variables)
            inputs: dict[Node, str] = {
                model.potential.x: self.writer.part(self.names[x], start, stop),
                model.potential.u: self.writer.constant(values),
            }
            g, term = self.written([density.g, density.factors.log_determinant], inputs)
            images, terms, start = [*images, g], [*terms, self.symbol(term)], stop
        return graph.stacked(images), sp.Add(*terms)

    def normal(self, x: Node) -> sp.Expr:
        return normal_log_density(self.total([self.symbol(x) ** 2]), x.size)

    def mixture(self, layer: Mixture, x: Node) -> sp.Expr:
        terms = graph.stacked([self._log_terms(branch, x) for branch in layer.branches])
        top = self.symbol(Largest(terms, np.zeros(1, np.intp)))
        return top + sp.log(self.total([Exp(self.symbol(terms) - top)]))

    def _log_terms(self, branch: Branch, x: Node) -> Node:
        """Return the log of weight times density, for each Student law of a branch."""
        laws, (y, log_jacobian) = branch.reference, self._columns(branch.maps, x)
        count, m = laws.centres.shape
        roots = sparse.csr_array(laws.roots.transpose(1, 0, 2).reshape(-1, m))
        shifts = np.einsum("kij,kj->ik", laws.roots, laws.centres)
        squares = self.node(Gap(self.symbol(linear(roots, y)), self.known(shifts)) ** 2)
        distances = self.symbol(full_product(graph.filled(m, 1), squares, 1, m, count))
        at_centres = self.known(laws.log_terms(np.zeros(count), m))
        power = sp.Rational(laws.dof + m, 2)
        return self.node(at_centres - power * Log1p(distances / laws.dof) + log_jacobian)

    def _columns(self, maps: Sequence[ColumnMap], x: Node) -> Image:
        offset, slope = map(self.known, np.array([(c.offset, c.slope) for c in maps]).T)
        g, G = [self.node(offset + slope * self.symbol(x))], [self.node(slope)]
        for name, profile in PROFILES.items():
            tables = [column.ridges.get(name, np.empty((3, 0))) for column in maps]
            if len(at := np.repeat(np.arange(x.size), [table.shape[1] for table in tables])):
                weight, rate, knot = map(self.known, np.hstack(tables))
                t = self.let(rate * Gap(self.symbol(gather(x, at)), knot))
                jet = profile_jet(profile.xreplace(dict.fromkeys(profile.free_symbols, T)))
                first, second = (f.xreplace({T: t}) for f in jet)
                g.append(graph.scatter(self.node(weight * first), at, x.size))
                G.append(graph.scatter(self.node(weight * rate * second), at, x.size))
        return graph.total(g), self.total([sp.log(self.symbol(graph.total(G)))])

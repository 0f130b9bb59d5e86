"""Which equations a model's derivation shows, and under which names.

Every formula is one of the model's own results. This file only selects, renames and abridges.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, combinations_with_replacement, islice, product
from typing import Any

import sympy as sp

from symgeom.algebra import display
from symgeom.algebra.display import latex
from symgeom.algebra.entries import Entries
from symgeom.algebra.fields import Field, ReferenceField
from symgeom.algebra.indices import index_names
from symgeom.algebra.nodes import Form
from symgeom.algebra.parts import Label, length, name_parts, name_sums
from symgeom.convexity.condition import Admissible
from symgeom.convexity.split import split_potential
from symgeom.errors import InputError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.box import Box
from symgeom.gradient.indexed.declaration import shape_of, spelled
from symgeom.gradient.indexed.parts import IndexedParts
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.reference import Reference
from symgeom.gradient.symbolic.formulas import Formulas
from symgeom.gradient.typeset import Derivation, Equation, Section, Sentence

_MOST_ENTRIES = 21  # of g or G: the upper triangle of a 6 × 6 matrix
_MOST_TANGENTS = 24, 60  # vectors and matrices, and their entries in all
_MOST_WRITTEN = 12, 6, 6  # entries of a score, a metric and a connection; then one general formula
_SHORT = 50  # the `length` of a formula that is worth writing out

_WISHES = {
    "psi": ("psi", "Psi", "phi"),
    "g": ("g", "h", "f"),
    "G": ("G", "H", "M"),
    "p": ("p", "f", "rho"),
    "q": ("q", "r", "chi"),
    "V": ("V", "U"),
    "S": ("S", "U", "L"),
    "J": ("J", "F", "N"),
    "Gamma": ("Gamma", "C", "Lambda"),
    "t": ("t", "u", "v", "w", "tau"),
    "s": ("v", "z", "sigma"),
    "y": ("y", "z", "eta", "xi"),
}

_SUBSCRIPTS = "A parameter as a subscript on {} or {} stands for a derivative."

_Row = tuple[Label, sp.Expr]


def derive(model: ModelBase, admissible: Admissible) -> Derivation:
    """Return the derivation of a model with this admissible range."""
    steps = _IndexSteps(model) if isinstance(model, IndexedParts) else _ScalarSteps(model)
    sections = list(steps.sections())
    outward = model._real.outward
    groups = [[outward(e.right) for e in section.equations] for section in sections]
    summed = list(name_sums(groups, partial(steps.part, "s")))
    named = name_parts([rights for rights, _ in summed], steps.groups[0], partial(steps.part, "t"))
    for k, ((_, sums), (rights, parts)) in enumerate(zip(summed, named, strict=True)):
        rows = zip(sections[k].equations, rights, strict=True)
        shown = [replace(equation, right=right) for equation, right in rows]
        shown += [Equation((name,), body, is_part=True) for name, body in (sums | parts).items()]
        sections[k] = replace(sections[k], equations=tuple(shown))
    signs = (_sign(s) for group in steps.groups[1:] for s in group)
    return Derivation(tuple(sections), admissible, tuple(s for s in signs if s is not None))


def _sign(symbol: Any) -> sp.Basic | None:
    """Return the declared sign as an inequality."""
    kinds = {"positive": sp.Gt, "nonnegative": sp.Ge, "negative": sp.Lt, "nonpositive": sp.Le}
    held = (kind for sign, kind in kinds.items() if getattr(symbol, f"is_{sign}"))
    return next((kind(symbol, 0, evaluate=False) for kind in held), None)


class _Steps:
    """The sections that do not depend on whether the model is in index notation."""

    def __init__(
        self, model: Any, groups: Sequence[Any], law: ProductLaw, *taken: sp.Symbol
    ) -> None:
        self.model, self.groups, self.law = model, groups, law
        densities = [q.density.subs(q.variable, sp.Dummy()) for q in self._typed]
        self._free = display.Letters(model.psi, *(s for g in groups for s in g), *densities, *taken)
        self.letters = {role: self._free.new(*wishes) for role, wishes in _WISHES.items()}
        self.names = {role: Label.of(n, display.name(n)) for role, n in self.letters.items()}
        self._labels: dict[str, Label] = {}
        self.log_p = Label.of(f"log {self.names['p']}", rf"\log {self.names['p'].tex}")

    @property
    def _typed(self) -> list[Reference]:
        return [q for q in dict.fromkeys(self.law.factors) if isinstance(q, Reference)]

    def say(self, template: str, *values: Any) -> Sentence:
        """Return a sentence. A value that is a string stands for the letter in that role."""
        return Sentence(template, *(self.names[v] if isinstance(v, str) else v for v in values))

    def part(self, role: str, number: int) -> Label:
        """Return the name of a repeated part."""
        name = self.names[role]
        script = f"^{{({number})}}" if role == "s" else f"_{{{number}}}"  # a sum may take indices
        return Label.of(f"{name}{number}", name.tex + script)

    def entry(self, role: str, by: Sequence[sp.Expr], at: list[str], tex_at: list[str]) -> Label:
        """Return the one label of an entry of g or G, or of its derivative by some parameters."""
        text, tex = self.names[role].name, self.names[role].tex
        if by:
            joined = ("" if all(len(str(a)) == 1 for a in by) else ",").join(map(str, by))
            text += f"_{joined}" if joined.isidentifier() else f"_{{{joined}}}"
            tex = ("({}_{{{}}})" if at else "{}_{{{}}}").format(tex, " ".join(map(latex, by)))
        if at:
            text, tex = f"{text}[{', '.join(at)}]", f"{tex}_{{{','.join(tex_at)}}}"
        return self._labels.setdefault(text, Label.of(text, tex))

    def label(self, role: str, at: Sequence[Any], dual: bool = False) -> Label:
        """Return the name of an entry of a tensor, whose indices are numbers or parameters."""
        name = self.names[role]
        text, tex = (f"{name}~", rf"\tilde{{{name.tex}}}") if dual else (name.name, name.tex)
        if not at:
            return Label.of(text, tex)
        scripts = [latex(index) for index in at]
        joined = "{} {},{}".format(*scripts) if at[2:] else " ".join(scripts)
        return Label.of(f"{text}[{', '.join(map(str, at))}]", f"{tex}_{{{joined}}}")

    def sections(self) -> Iterator[Section]:
        words = "variable", "parameter", "covariate"
        kinds = [(word + "s" * (len(g) > 1), g) for word, g in zip(words, self.groups, strict=True)]
        roles = Sentence(
            "; ".join(f"{word} {{}}" for word, g in kinds if g).capitalize() + ".",
            *(list(map(_with_shape, g)) for g in self.groups if g),
        )
        yield _section(
            "potential", "Potential", [(self.names["psi"], self.model.psi)], roles, *self.support()
        )
        yield from self.derivatives()
        if not self.law.is_normal:
            yield self._reference()
        which = "the standard normal density" if self.law.is_normal else "the reference density"
        p = self.say(f"{{}} is {which} at {{}}, times the determinant of {{}}.", *"pgG")
        yield _tried("density", "Log density", lambda: ([(self.log_p, self.log_density())], p))
        if self.groups[1]:
            yield from self.tangents()
            yield from self._geometry()

    def _reference(self) -> Section:
        y, factors, rows = sp.Symbol(self.letters["y"]), self.law.factors, []
        distinct = list(dict.fromkeys(factors))
        names = {q: self.label("q", [k + 1] * (len(distinct) > 1)) for k, q in enumerate(distinct)}
        of = "Each entry of {} has" if factors[0].width == 1 else "{} has"
        notes = [self.say(of + " the density {}.", "g", "q")]
        if distinct[1:]:
            of = "The entries of {} have, in order, the densities {}."
            notes = [self.say(of, "g", [names[q] for q in factors])]
        for q, name in islice(names.items(), display.MOST_SHOWN):
            if isinstance(q, Reference):
                left = Label.of(f"{name}({y})", f"{name.tex}({latex(y)})")
                rows.append((left, q.density.xreplace({q.variable: y})))
            else:
                notes.append(Sentence("{} is the density of the given distribution.", name))
            if not q.box.is_whole:
                notes.append(Sentence("{} has the support {}.", name, q.box))
        form = (
            "{} is minus the log density of {}. Its derivatives take their directions in brackets."
        )
        equations = tuple(Equation((left,), right) for left, right in rows)
        return Section("reference", "Reference", equations, (*notes, self.say(form, "V", "g")))

    def _geometry(self) -> Iterator[Section]:
        mean = "is the mean of {} under the distribution of the data."
        flat = f"The model is {'g-flat' if self.model.is_g_flat else 'curved'}."
        score = self.say("{} is the derivative of {} by a parameter.", "S", self.log_p)
        metric = self.say(f"The g-metric {mean} {flat}", "J")
        gamma = self.say(f"The connection {mean}", "Gamma")
        dual = self.say(f"The dual connection {mean}", self.label("Gamma", (), dual=True))
        yield _tried("score", "Score", lambda: (*self.tensor("S", 1), score))
        yield _tried("metric", "Metric", lambda: (*self.tensor("J", 2), metric))
        yield _tried("connection", "Connection", lambda: (*self.tensor("Gamma", 3), gamma))
        yield _tried("dual", "Dual connection", lambda: (*self.tensor("Gamma", 3, True), dual))

    def tensor(self, role: str, rank: int, dual: bool = False) -> tuple[Any, ...]:
        """Return the general entry, from a potential whose tangents vanish as the model's do."""
        self.law.require_derivatives(min(rank, 2) + dual)
        params = self._general.params[:rank]
        rows = [
            (self.label(role, params, dual), self.renamed(self._general.entry(range(rank), dual)))
        ]
        return rows, Sentence(
            "This holds for any parameters {}." if rank > 1 else "This holds for any parameter {}.",
            params,
        )

    @cached_property
    def _general(self) -> Formulas:
        law = ProductLaw(self.law.factors[:1]) if self._typed else self.law
        law = law.marginal([0]) if law.is_normal else law
        wishes = ["alpha", "beta", "gamma", "kappa", "lambda", "mu", "nu"]
        wishes = wishes if any(letter in self._free for letter in "abc") else list("abc")
        params = [sp.Symbol(self._free.new(*wishes), real=True) for _ in range(3)]
        x = [sp.Dummy(real=True) for _ in range(law.width)]
        u, total = sp.Add(*params), sp.Add(*x)
        psi = (u if self.model.is_g_flat else sp.exp(u)) * sp.exp(total)
        return Formulas(psi, split_potential(psi, x, params), law)

    def renamed(self, expr: Any) -> Any:
        """Return a folded formula with this derivation's letters for g, G and V."""
        rule: dict[Any, Any] = {
            f: Field(self.letters[f.name], f.symbols, f.rows, f.subscripts, f.inverted)
            for f in expr.atoms(Field)
        }
        if self.letters["V"] != "V":
            rule |= {
                V: ReferenceField(V.law, self.letters["V"]) for V in expr.atoms(ReferenceField)
            }
        return expr.xreplace(rule)

    def support(self) -> list[Sentence]:
        raise NotImplementedError

    def derivatives(self) -> Iterator[Section]:
        raise NotImplementedError

    def log_density(self) -> sp.Expr:
        raise NotImplementedError

    def tangents(self) -> Iterator[Section]:
        raise NotImplementedError


class _ScalarSteps(_Steps):
    def __init__(self, model: ModelBase) -> None:
        super().__init__(model, (model.variables, model.params, model.covariates), model.law)
        self.formulas, self.m = model.formulas, len(model.variables)

    def support(self) -> list[Sentence]:
        sides = [self.model.box.side(i) for i in range(self.m)]
        lead = "The support is {}." if self.m == 1 else "The sides of the support are {}."
        return [] if self.model.box.is_whole else [Sentence(lead, sides)]

    def _name(self, field: Field, i: int, j: int) -> Label:
        """Return the label of an entry."""
        at = [str(k + 1) for k in (sorted((i, j)) if field.name == "G" else [i]) if self.m > 1]
        return self.entry(field.name, [field.symbols[k] for k in field.subscripts], at, at)

    def _entries(
        self, key: str, title: str, fields: Sequence[Field], most: int, *notes: Sentence
    ) -> Section:
        rows, hidden, zeros = [], 0, 0
        for field in fields:
            cells = [
                (i, j)
                for i in range(self.m)
                for j in range(i * (field.name == "G"), len(field.rows[0]))
            ]
            shown = [(i, j) for i, j in cells if field.entries[i][j] != 0]
            rows += [(self._name(field, i, j), field.entries[i][j]) for i, j in shown[:most]]
            hidden, zeros = hidden + len(shown[most:]), zeros + len(cells) - len(shown)
        last = (
            f"{hidden} more entries that are not 0 are left out."
            if hidden
            else "The other entries are 0."
        )
        return _section(
            key,
            title,
            rows,
            *notes,
            *[Sentence(last)] * bool(hidden or (zeros and key != "tangents")),
        )

    def derivatives(self) -> Iterator[Section]:
        g, G = self.formulas.fields()
        order = " Its entries follow the order of the variables." * (self.m > 1)
        yield self._entries(
            "gradient",
            "Gradient",
            [g],
            _MOST_ENTRIES,
            self.say("{} is the gradient of {}." + order, "g", "psi"),
        )
        order = " It is symmetric." * (self.m > 1)
        yield self._entries(
            "hessian",
            "Hessian",
            [G],
            _MOST_ENTRIES,
            self.say("{} is the Hessian of {}." + order, "G", "psi"),
        )
        if 1 < self.m <= (display.MOST_SHOWN if self._is_diagonal else 4):
            values: dict[Label, sp.Expr] = {}
            det = sp.expand(sp.Matrix(self._in_labels(G, values).rows).det("laplace"))
            left = Label.of(f"det {self.letters['G']}", rf"\det {self.names['G'].tex}")
            if (right := _first_short(_tidied(det.xreplace(values)), det)) is not None:
                yield _section("determinant", "Determinant", [(left, right)])

    @cached_property
    def _is_diagonal(self) -> bool:
        G = self.formulas.hessian()
        return all(G[i, j] == 0 for i in range(self.m) for j in range(i))

    def _in_labels(self, field: Field, values: dict[Label, sp.Expr]) -> Field:
        """Return the field with labels for entries that are not numbers, and add their values."""
        plain = field.inverse if field.inverted else field
        first: dict[sp.Expr, Label] = {}

        def entry(i: int, j: int) -> sp.Expr:
            if (value := plain.entries[i][j]).is_Number:
                return value
            values[first.setdefault(value, self._name(plain, int(i), int(j)))] = value
            return first[value]

        named = Field.of(field.name, sp.Matrix(self.m, len(field.rows[0]), entry), field.symbols)
        return named.inverse if field.inverted else named

    def _written(self, folded: sp.Expr) -> sp.Expr:
        """Write a formula in the entries of g and G where G is diagonal and that is short."""
        is_typed = set(self._typed) == set(self.law.factors)  # then V is written out up to V'
        is_plain = self.law.is_normal or (
            is_typed and all(len(V.args) < 5 for V in folded.atoms(Form))
        )
        if not (is_plain and self.m <= 3 and self._is_diagonal):
            return self.renamed(folded)
        tangents: dict[Label, sp.Expr] = {}
        rule = {
            f: self._in_labels(f, tangents if f.subscripts else {}) for f in folded.atoms(Field)
        }
        terms = (term.xreplace(rule).doit() for term in sp.Add.make_args(folded))
        labelled = sp.Add(*(sp.expand_mul(term, deep=False) for term in terms))
        short = _first_short(
            labelled.xreplace({k: _tidied(v) for k, v in tangents.items()}), labelled
        )
        return self.renamed(folded) if short is None else short

    def log_density(self) -> sp.Expr:
        return self._written(self.formulas.log_density())

    def tangents(self) -> Iterator[Section]:
        numbers = range(len(self.model.params))
        pairs = () if self.model.is_g_flat else combinations_with_replacement(numbers, 2)
        found = (field for by in chain(zip(numbers), pairs) for field in self.formulas.fields(*by))
        most, entries = _MOST_TANGENTS
        fields = list(islice(found, most + 1))
        rest = (
            " Not all of them are listed." if fields[most:] else " Those that are not listed are 0."
        )
        each, lead = max(3, entries // max(len(fields), 1)), self.say(_SUBSCRIPTS + rest, *"gG")
        yield self._entries("tangents", "Derivatives by the parameters", fields[:most], each, lead)

    def tensor(self, role: str, rank: int, dual: bool = False) -> tuple[Any, ...]:
        params = self.model.params
        every = (at for at in product(range(len(params)), repeat=rank) if at[0] <= at[:2][-1])
        places = list(islice(every, _MOST_WRITTEN[rank - 1] + 1))
        if len(places) > _MOST_WRITTEN[rank - 1]:
            return super().tensor(role, rank, dual)
        labels = (self.label(role, [params[a] for a in at], dual) for at in places)
        values = [self._written(self.formulas.entry(at, dual)) for at in places]
        if all(value == 0 for value in values):
            return ([(self.label(role, (), dual), sp.S.Zero)],)
        return (list(zip(labels, values, strict=True)),)


class _IndexSteps(_Steps):
    def __init__(self, model: IndexedParts) -> None:
        groups = [tuple(map(model._real.outward, group)) for group in model.declaration.groups]
        super().__init__(model, groups, model.entry_law or model.law, *islice(index_names(()), 7))

    def support(self) -> list[Sentence]:
        sides = (pair for pair in self.model.sides.items() if pair[1] != sp.S.Reals)
        return [Sentence("{} lies in {}.", x, Box((side,))) for x, side in sides]

    def _lettered(self, expr: Any) -> Any:
        names = {M.args[0] for M in expr.atoms(Entries)}
        rule = {n: type(n)(self.letters.get(n.name[0], "s") + n.name[1:]) for n in names}
        return expr.xreplace(rule)

    def _rows(self, matrix: Entries, *by: sp.Expr) -> list[_Row]:
        cells = zip(matrix.labelled(str), matrix.labelled(latex), strict=True)
        role = matrix.args[0].name
        return [(self.entry(role, by, at, tex), f) for (at, f), (tex, _) in cells]

    def derivatives(self) -> Iterator[Section]:
        g, G = self.model.formulas.gradient(), self.model.formulas.hessian()
        yield _section(
            "gradient", "Gradient", self._rows(g), self.say("{} is the gradient of {}.", "g", "psi")
        )
        yield _section(
            "hessian", "Hessian", self._rows(G), self.say("{} is the Hessian of {}.", "G", "psi")
        )

    def log_density(self) -> sp.Expr:
        return self._lettered(self.model.formulas.log_density())

    def tangents(self) -> Iterator[Section]:
        pairs = self.model.formulas.tangents()
        rows = [row for by, M in pairs for row in self._rows(M, by) if row[1] != 0]
        lead = self.say(_SUBSCRIPTS + " First derivatives that are not listed are 0.", *"gG")
        yield _section("tangents", "Derivatives by the parameters", rows, lead)

    def tensor(self, role: str, rank: int, dual: bool = False) -> tuple[Any, ...]:
        if rank > 1:
            if self.model.declaration.sizes:
                self.log_density()  # this refuses a list of references, which needs the sizes
            return super().tensor(role, rank, dual)
        score = self._lettered(self.model.formulas.score())
        return ([(self.label("S", [row.entry]), f) for row, _, f in score.cells()],)


def _with_shape(symbol: Any) -> sp.Basic:
    if not (shape := shape_of(symbol)):
        return symbol
    sizes = r" \times ".join(map(latex, shape))
    return Label.of(spelled(symbol), rf"{latex(symbol)} \in \mathbf{{R}}^{{{sizes}}}")


def _section(key: str, title: str, rows: Iterable[_Row], *notes: Sentence) -> Section:
    """Return a section in which equal entries share one equation."""
    lefts = defaultdict(list)
    for left, right in rows:
        lefts[right if key == "potential" else _tidied(right)].append(left)
    return Section(key, title, tuple(Equation(tuple(v), k) for k, v in lefts.items()), notes)


def _tried(key: str, title: str, rows_and_notes: Callable[[], tuple[Any, ...]]) -> Section:
    try:
        rows, *notes = rows_and_notes()
    except InputError as error:
        return Section(key, title, (), refusal=str(error))
    return _section(key, title, rows, *reversed(notes))


def _tidied(expr: sp.Expr) -> sp.Expr:
    """Multiply a short formula out if terms then cancel."""
    if length(expr) > 2 * _SHORT or expr.has(Field, Entries):
        return expr
    return min(expr, sp.expand_mul(expr), key=length)


def _first_short(*forms: sp.Expr) -> sp.Expr | None:
    return next((form for form in forms if length(form) <= _SHORT), None)

"""Give names their usual meanings, from the declarations and the rest of the claim."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from symgeom.algebra import vocabulary
from symgeom.algebra.latex.calculus import UNNAMED
from symgeom.algebra.latex.dots import ENDLESS
from symgeom.algebra.latex.ranges import SIZE
from symgeom.algebra.latex.sizes import Shape, Sizes
from symgeom.algebra.latex.spelling import BOLD, ORDERS
from symgeom.algebra.latex.tree import (
    BINDERS,
    INFINITY,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    number,
    relation,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.errors import InputError

_ONE, _TWO, _PI = number(1), number(2), Node("constant", "pi")
_MEAN = "\u0304"
_HIGHER = {*"ΓΦBψζIJK", *ORDERS, "erf", "erfc", "factorial", "binomial", "sin", "sinh"}
# A function's letter, with any subscript and its separators, and the function that it names.
_USUAL = {
    ("Γ", "", ""): "gamma",
    ("Γ", "", ","): "uppergamma",
    ("γ", "", ","): "lowergamma",
    ("B", "", ","): "beta",
    ("β", "", ","): "beta",
    ("Φ", "", ""): "normcdf",
    ("ψ", "", ""): "digamma",
    ("Ψ", "", ""): "digamma",
    ("ψ", "0", ""): "digamma",
    ("ψ", "1", ""): "trigamma",
    ("ζ", "", ""): "zeta",
    ("Li", "2", ""): "polylog",
}


class Meaning:
    """The formulas of one claim, with each name in its meaning.

    Attributes
    ----------
    trees : list of Node
    gaps : list of str
        What the claim leaves unsaid, and how to say it. The trees hold for every way of saying it.
    conventions : dict
        The names that were given a usual meaning that an author may not share, with that meaning.
    """

    def __init__(
        self, trees: Sequence[Node], usage: Usage, arrays: Mapping[Node, Shape] | None = None
    ) -> None:
        self.trees, self.usage, self.arrays = list(trees), usage, arrays or {}
        self.gaps: list[str] = []
        self.conventions: dict[str, str] = {}
        self.serial = count()
        self.has_arrays = any(map(self.is_array, trees)) or any(
            part.kind in ("T", "matrix") or BOLD in part.text or _ends_in_an_identity(part)
            for part in walk(*trees)
        )
        stages = self.sizes, self.means, self.operators, self.dependents, self.functions, self.names
        for stage in stages:
            self.parts = list(walk(*self.trees))
            self.slopes = [part for part in self.parts if part.kind == "diff"]
            self.free = set().union(*map(free, self.trees))
            self.trees = [rewrite(tree, stage) for tree in self.trees]

    def is_array(self, tree: Node) -> bool:
        return any(part in self.arrays or self.usage.shape(part) for part in free(tree))

    def sizes(self, tree: Node) -> Node | None:
        """Give ends to Σᵢ, and to an integral over everything."""
        if tree.text == ENDLESS:
            self.conventions["what the dots stand for"] = ENDLESS
        if tree.kind in ("Sum", "Product") and tree.args[3] == SIZE:
            body, index = tree.args[:2]
            is_other = body.kind == "cases" and body.args[1].args[1:] == (index,)
            if is_other and body.args[1].text == "!=" and index in self.free:
                return body  # under i ≠ j, a j that stands outside the sum is fixed
            for part in walk(body):
                shape = self.usage.shape(part._replace(args=())) if index in part.args else ()
                if len(shape) == len(part.args) > 0:
                    size = Node("constant", str(shape[part.args.index(index)]))
                    return tree._replace(args=(*tree.args[:3], size))
            size = self.size_of(index)
            self.conventions[f"the range of {index.text}"] = "ends at the number of terms"
            return tree._replace(args=(*tree.args[:3], size))
        if tree.kind == "Integral" and len(tree.args) == 2:
            open_ones = {p for p in self.parts if p.kind == "Integral" and len(p.args) == 2}
            outside = [substitute(t, dict.fromkeys(open_ones, _ONE)) for t in self.trees]
            is_claim = len(self.trees) > 1 or self.trees[0].kind == "relation"
            is_alone = len(open_ones) == 1 or not self.usage.is_strict
            if is_claim and is_alone and not any(tree.args[1] in free(side) for side in outside):
                self.gaps.append(r"the integral has no ends. Write \int_a^b")
                return node("Integral", *tree.args, node("neg", INFINITY), INFINITY)
        return None

    def size_of(self, index: Node) -> Node:
        """Return the end of an index: that of a sum over the same names, or else n or N."""
        ranged = [p for p in self.parts if p.kind in ("Sum", "Product")]
        ends = {p.args[1]: p.args[3] for p in ranged if p.args[3] != SIZE}
        places = {
            (p.text, k, i) for p in self.parts if p.kind == "name" for k, i in enumerate(p.args)
        }
        own = {(text, k) for text, k, i in places if i == index}
        compared = (p.args for p in self.parts if p.kind == "relation" and index in p.args)
        alike = sorted(i for text, k, i in places if (text, k) in own)
        for other in [index, *(side for sides in compared for side in sides), *alike]:
            if other in ends and not free(ends[other]) & {p.args[1] for p in ranged}:
                return ends[other]
        n, capital = name("n"), name(index.text.upper())
        usual = next((size for size in (capital, n, name("N")) if size in self.free), n)
        taken = {*ends.values(), *(p.args[1] for p in ranged)}
        is_indexed = any(p.kind == "name" and p.text == usual.text and p.args for p in self.parts)
        return capital if usual in taken or is_indexed else usual

    def means(self, tree: Node) -> Node | None:
        """Read x̄ as the mean of the xᵢ that the claim adds up, unless the claim defines it."""
        if tree.kind != "name" or not tree.text.endswith(_MEAN) or self.usage.declaration(tree):
            return None
        if any(p.kind == "relation" and tree == p.args[0] for p in self.parts):
            return None
        ends = {
            total.args[3]
            for total in self.parts
            if total.kind == "Sum" and total.args[2] == _ONE
            if name(tree.text[:-1], total.args[1]) in walk(total.args[0])
            if not any(name(weight, total.args[1]) in walk(total.args[0]) for weight in "pwf")
        }
        if len(ends) != 1 or tree.args not in ((), (*ends,)):  # x̄ₙ has the number of terms
            return None
        index = next(name(c) for c in [*"jkl", "i0"] if name(c) not in self.parts)
        size = ends.pop()
        self.conventions[tree.text] = "the mean"
        return node("/", node("Sum", name(tree.text[:-1], index), index, _ONE, size), size)

    def operators(self, tree: Node) -> Node | None:
        """Find the variable of [f]_a^b and (f)′."""
        if tree.kind == "relation":
            self.refuse_implied_sum(*tree.args)
        if tree.kind not in ("Subs", "diff") or tree.args[1] != UNNAMED:
            return None
        body, _, *rest = tree.args
        names = free(body) - {*map(name, "eπfgh")} - set().union(*map(free, rest))
        integrated = {part.args[1] for part in self.parts if part.kind == "Integral"}
        outside = self.free - names if tree.kind == "diff" else self.bound_only(names)
        for choice in (names, names & integrated, names & outside, names & {name("x")}):
            if len(choice) == 1:
                if choice is not names and not choice & integrated:
                    self.conventions["the variable"] = min(choice).text
                return tree._replace(args=(body, *choice, *rest))
        raise InputError(r"no variable is named. Write [f]_{x=a}^{b} or \frac{d}{dx}.")

    def refuse_implied_sum(self, left: Node, right: Node) -> None:
        """Refuse aᵢⱼ xⱼ in an equation whose other side has no j."""
        products = (part for part in _outside_moments(right) if part.kind == "*")
        for product in products if free(left) else ():
            named = (p for p in product.args if p.kind == "name")
            indices = [index for part in named for index in part.args if index.text in "ijklμν"]
            for index in sorted(free(right) - set(walk(left))):
                if indices.count(index) > 1:
                    raise InputError(
                        rf"a sum over {index.text} may be implied. Write \sum_{index.text}."
                    )

    def bound_only(self, names: frozenset[Node]) -> frozenset[Node]:
        """Return the names that occur only between evaluation brackets."""
        brackets = {part: _ONE for part in self.parts if part.kind == "Subs"}
        return names.difference(*(free(substitute(tree, brackets)) for tree in self.trees))

    def dependents(self, tree: Node) -> Node | None:
        """Read the y of dy/dx as y(x), wherever it stands."""
        if tree.kind == "apply" and tree.args[0].kind == "apply":  # it has its own arguments
            return tree._replace(args=(tree.args[0].args[0], *tree.args[1:]))
        if tree.kind != "name" or not self.slopes or self.is_array(tree) or tree not in self.free:
            return None
        variables = [
            variable
            for part in self.slopes
            if bare(part.args[0]) == tree
            for variable in part.args[1::2]
        ]
        if not variables or any(tree.text == other.text for x in variables for other in free(x)):
            return None
        if any(tree in free(x) for part in self.slopes for x in part.args[1::2]):
            raise InputError(
                f"{tree.text} is both a function and a variable. Give each function its arguments."
            )
        arguments = tuple(dict.fromkeys(map(_variable_of, variables)))
        return Node("apply", "," * (len(arguments) - 1), (tree, *arguments))

    def functions(self, tree: Node) -> Node | None:
        if tree.kind == "diff":
            return self.derivative(tree)
        if tree.kind == "moment":
            return self.moment(tree)
        if tree.kind in ("Limit", "Integral", "Subs"):
            variable = tree.args[1]
            is_moving = tree.kind == "Limit" or variable.text in ("s", "t")
            for part in walk(tree.args[0]) if is_moving else ():
                if part.kind == "name" and variable in walk(*part.args):
                    return self.sequence(tree, part)
        if tree.kind != "apply" or self.usage.declaration(tree.args[0]):
            return None
        head, *args = tree.args
        shapes = map(Sizes(args, self.usage, self.arrays).of, args) if self.has_arrays else ()
        if any(arg.kind in ("relation", "dots") for arg in args) or any(shapes):
            return None
        if head.text != "Γ" and self.is_defined(tree):
            return None
        if head.text in "γβBΦΨψζ" and not self.is_special(tree):
            return None
        mark = "".join(part.text for part in walk(*head.args))
        if function := _USUAL.get((head.text, mark, tree.text)):
            if head.text != "Γ":
                self.conventions[head.text] = function
            return call(function, *head.args * (function == "polylog"), *args)
        return self.special(head, mark, tree.text, args)

    def is_defined(self, value: Node) -> bool:
        """Say whether ψ(u) is set equal to an elementary formula, as no special function is."""
        if value.args[0].text in "𝒩NφϕV" or any(arg.kind != "name" for arg in value.args):
            return False
        sides = [p.args[1] for p in self.parts if p[:2] == ("relation", "=") and p.args[0] == value]
        is_higher = any(
            part.kind in (*BINDERS, "diff", "moment") or part.text in _HIGHER
            for part in walk(*sides)
        )
        return (
            bool(sides)
            and not is_higher
            and value.args[0].text not in {p.text for p in walk(*sides)}
        )

    def is_special(self, value: Node) -> bool:
        """Say whether nothing else in the claim shows that ψ(x) or the like is the author's own."""
        head = value.args[0]
        letters = {part.args[0].text for part in self.parts if part.kind == "apply"}
        if "Γ" in letters or head.text in "BΦ":
            return True
        kin = (part for part in self.parts if part.kind == "name" and part.text[0] == head.text)
        is_marked = (p.text != head.text or any(i.kind == "label" for i in p.args) for p in kin)
        is_other = head in self.free or any(is_marked)
        is_wave = name("ħ") in self.free or call("abs", value) in self.parts or self.has_unit()
        is_defined = any(p.kind == "relation" and p.args[0] == value for p in self.parts)
        is_repeated = sum(p.kind == "apply" and p.args[0].text == head.text for p in self.parts) > 1
        is_beside = any(p.text in ("log", "π", "γ") for p in self.parts if p != head)
        is_own = is_other or is_wave or value.args[1].text in ("θ", "η")
        is_alone = self.trees[0].kind != "relation"
        return not is_own and (
            is_defined or (head.text != "γ" and (is_repeated or is_beside or is_alone))
        )

    def sequence(self, tree: Node, part: Node) -> Node:
        """Read the aₙ of lim aₙ as a function of n."""
        self.gaps.append(f"{part.text} depends on {tree.args[1].text} in a way that is not given")
        changes = {
            p: Node("apply", "", (p._replace(args=()), *p.args))
            for p in free(tree.args[0])
            if tree.args[1] in walk(*p.args)
        }
        return tree._replace(args=(substitute(tree.args[0], changes), *tree.args[1:]))

    def special(self, head: Node, mark: str, separators: str, args: list[Node]) -> Node | None:
        """Return the usual meaning of a function that the rest of the claim must confirm."""
        heads = [part.args[0] for part in self.parts if part.kind == "apply"]
        x, letter = args[0], head.text
        if (letter, mark, separators) == ("Φ", "inverse", ""):
            self.conventions["Φ"] = "normcdf"
            twice = call("erfcinv", node("*", _TWO, x))
            return node("neg", node("*", call("sqrt", _TWO), twice))
        if (letter, mark, separators) == ("Φ" + _MEAN, "", ""):
            self.conventions["Φ"] = "normcdf"
            return call("normcdf", node("neg", x))
        is_random = any(part.text.isupper() for part in free(x))
        has_moments = any(part.kind == "moment" for part in self.parts)
        if (letter, mark, separators) == ("V", "", "") and is_random and has_moments:
            self.conventions["V"] = "the variance"
            return Node("moment", "", (name("Var"), x))
        is_score = x.text == "z" or any(part.text == "σ" for part in free(x))
        is_score &= not any(p.kind == "relation" and head in p.args[0].args for p in self.parts)
        if letter in "φϕ" and not (mark or separators) and (is_score or name("Φ") in heads):
            self.conventions[letter] = "normpdf"
            return call("normpdf", x)
        if letter in ("𝒩", "N", "φ", "ϕ", "Φ") and not mark and separators in (";,", "|,"):
            if is_covariance(args[2]):
                return None
            if letter != "𝒩":
                self.conventions[letter] = "normpdf"
            is_deviation = letter in "φϕΦ" and args[2].text == "σ"
            scale = args[2] if is_deviation else call("sqrt", args[2])
            score = node("/", difference(x, args[1]), scale)
            return (
                call("normcdf", score)
                if letter == "Φ"
                else node("/", call("normpdf", score), scale)
            )
        if (letter, len(head.args), separators) == ("I", 1, ",") and head.args[0].kind != "label":
            self.conventions[letter] = "the incomplete beta function"
            return call("betainc", *args, *head.args)
        if letter in "ΓB" and mark == "inverse":
            raise InputError(f"{letter}^{{-1}} may be an inverse function. Write a quotient.")
        if letter in "IJKY" and len(head.args) == 1 and not separators:
            orders = [h.args[0] for h in heads if h.text == letter and len(h.args) == 1]
            is_usual = any(p.kind == "/" or p in (name("ν"), number(0)) for p in walk(*orders))
            is_likely = all(p.text in "+λαnmpdv12" and p.kind != "label" for p in walk(*orders))
            if is_usual or (is_likely and letter != "Y" and "θ" not in {p.text for p in free(x)}):
                if not is_usual:
                    self.usage.doubts.add(
                        f"{letter} was read as a Bessel function. Write {letter}_\\nu"
                    )
                self.conventions[letter] = "a Bessel function"
                return call(f"bessel{letter.lower()}", head.args[0], x)
        is_known = len(letter) > 2 and letter.lower() in vocabulary.SCALAR_FUNCTIONS
        is_plain = not (mark or separators.strip(","))
        return call(letter.lower(), *args) if is_known and is_plain else None

    def derivative(self, tree: Node) -> Node:
        """Differentiate by σ² or the like through its one variable, by the chain rule."""
        body = tree.args[0]
        for variable, order in zip(tree.args[1::2], tree.args[2::2], strict=True):
            variable = bare(variable)
            x = variable if variable.kind == "T" else _variable_of(variable)
            if x.kind == "name" and x.text not in {part.text for part in free(body)}:
                self.gaps.append(f"nothing here depends on {x.text}. Write f({x.text})")
                body = Node("apply", ",", (name("function of"), body, x))
            if x == variable or order.kind != "number":
                body = node("diff", body, variable, order)
                continue
            for _ in range(min(int(order.text), 8)):
                body = node("/", node("diff", body, x, _ONE), node("diff", variable, x, _ONE))
        return body

    def moment(self, tree: Node) -> Node | None:
        head, *args = tree.args
        laws = {part.args[0].args for part in self.parts if part.kind == "moment"}
        is_event = args[0].kind in ("relation", "and", "or")
        is_pair = head.text in ("Cov", "Corr")
        fits = head.text == "P" or tree.text.split("|")[0] == "," * is_pair
        if head.text == "E" and self.is_function_value(tree):
            return Node("apply", "", (head, *args))
        law = "".join(label.text for label in head.args)
        if len(laws) > 1 or set(law) & set("~(|"):
            self.gaps.append("the law under a mean is not known. State it with ~, beside the claim")
            words = f"{head.text} under {law}" if law else f"{head.text} of"
            return Node("apply", tree.text, (name(words), *args))
        if is_event != (head.text == "P") or not fits or tree.text.count("|") > 1:
            return Node("apply", tree.text, (head._replace(text=f"{head.text} of"), *args))
        if head.args:
            self.conventions[f"the law under {head.text}"] = "one law"
        if head.text != "Corr":
            return None
        given = tree.text[1:], args[2:]
        spreads = (Node("moment", given[0], (name("Var"), x, *given[1])) for x in args[:2])
        covariance = tree._replace(args=(name("Cov"), *args))
        return node("/", covariance, call("sqrt", node("*", *spreads)))

    def is_function_value(self, mean: Node) -> bool:
        """Say whether E(z) is set equal to a formula in z, as no mean of z is."""
        z = mean.args[1]
        if len(mean.args) > 2 or z.kind != "name" or not z.text.islower():
            return False
        holders = (p for p in self.parts if p.kind == "diff" and z in p.args[1:])
        exponents = (p.args[-1] for p in self.parts if p.text == "exp" or name("e") in p.args[:1])
        if mean in walk(*holders) or (mean.text == "" and node("neg", mean) in walk(*exponents)):
            return True
        closed = {p: _ONE for p in self.parts if p.kind in ("moment", "Integral", "apply")}
        equations = (p.args for p in self.parts if p.kind == "relation" and mean in p.args)
        sides = (side for pair in equations for side in pair if side != z)
        return any(z in free(substitute(side, closed)) for side in sides)

    def names(self, tree: Node) -> Node | None:
        if tree.kind == "^" and tree.args[0] == Node("constant", "E"):
            return call("exp", tree.args[1])
        if tree.kind == "apply" and tree.args[0].kind != "name":  # the function is no constant
            letters = {"E": "e", "pi": "π"}
            return tree._replace(args=(name(letters.get(tree.args[0].text, "I")), *tree.args[1:]))
        if tree.kind == "name" and tree.args:  # nor is a subscript
            changes = {Node("constant", "E"): name("e"), _PI: name("π")}
            tree = tree._replace(args=tuple(changes.get(part, part) for part in tree.args))
        if tree.kind != "name" or self.usage.declaration(tree):
            return tree
        if tree in (name("e"), name("π")) and tree in self.free and tree not in self.arrays:
            constant = _PI if tree.text == "π" else Node("constant", "E")
            return constant if self.is_constant(tree) else None
        if tree == name("i") and self.has_unit():
            self.conventions["i"] = "sqrt(-1)"
        if tree == name("γ") and self.is_euler():
            self.conventions["γ"] = "Euler's constant"
            return Node("constant", "EulerGamma")
        indices = [index.text in ("i", "j", "k", "l") for index in tree.args]
        if (
            tree.text == "δ"
            and [i.text in "ijklmn" and i.kind == "name" for i in tree.args] == [True] * 2
        ):
            self.conventions["δ"] = "Kronecker's delta"
            return call("indicator", relation(tree.args[0], "=", tree.args[1]))
        is_sized = indices in ([], [False]) and _ONE not in tree.args
        is_sized &= not any(p.kind in ("Sum", "Product") and p.args[3] == tree for p in self.parts)
        if tree.text.rstrip(BOLD) in ("I", "1") and is_sized and self.has_arrays:
            return Node("eye" if tree.text[0] == "I" else "ones", str(next(self.serial)), tree.args)
        plain = tree._replace(text=tree.text.replace(BOLD, ""))
        return tree if plain in self.free else plain

    def is_constant(self, letter: Node) -> bool:
        """Say whether e or π is the constant, as it is unless the claim uses it as a variable."""
        if any(letter in slope.args[1:] for slope in self.slopes):
            return False
        is_argument = any(p.kind == "apply" and letter in p.args[1:] for p in self.parts)
        is_script = any(p.kind == "name" and letter in p.args for p in self.parts)
        if letter.text == "π":
            is_doubled = any(p.kind == "*" and p.args[:2] == (_TWO, letter) for p in self.parts)
            has_kin = any(p.kind == "name" and p.text[0] == "π" and p != letter for p in self.parts)
            is_chance = difference(_ONE, letter) in self.parts or has_kin or is_script
            return is_doubled or not is_chance
        powers = [p.args[1] for p in self.parts if p.kind == "^" and p.args[0] == letter]
        if any(power.kind != "number" for power in powers):
            return True
        is_term = any(p.kind in ("+", "relation") and letter in p.args for p in self.parts)
        is_analysis = any(
            p.text in ("log", "exp", "factorial") or p.kind == "Limit" for p in self.parts
        )
        has_others = self.free - {letter, name("π")} and not (powers or is_analysis)
        is_charge = is_script or name("ħ") in self.free or name("ε", number(0)) in self.free
        return not (is_charge or (has_others and is_term) or (is_argument and not powers))

    def has_unit(self) -> bool:
        """Say whether i is the imaginary unit: it leads a product, and never counts."""
        i = name("i")
        if i not in self.free or self.usage.declaration(i):
            return False
        holders = [part for part in self.parts if i in part.args]
        products = [p.args[p.args.index(i) :] for p in holders if p.kind == "*"]
        if any(factors[1:2] == (name("ħ"),) for factors in products):
            return True
        is_count = any(p.kind in ("name", "apply", "relation", "call") for p in holders)
        is_count |= any(p.kind == "^" and p.args[1] == i and p.args[0].text != "e" for p in holders)
        exponents = (p.args[-1] for p in self.parts if p.text == "exp" or name("e") in p.args[:1])
        is_leading = any(len(factors) > 1 and i not in walk(*factors[1:]) for factors in products)
        return not is_count and (is_leading or i in walk(*exponents))

    def is_euler(self) -> bool:
        """Say whether γ stands beside a digamma function, or is the value of a constant."""
        sides = [side for t in self.trees for side in (t.args if t.kind == "relation" else [t])]
        if any(part.text == "digamma" for part in self.parts):
            return True
        constants = (side for side in sides if not free(side) - {name("e"), name("π")})
        is_alone = self.free <= {*map(name, "eπγ")}
        return is_alone and any(part.kind in BINDERS for part in walk(*constants))


def is_covariance(variance: Node) -> bool:
    """Say whether the second parameter of a normal law is printed as a matrix is."""
    marked = any(part.text[0] in "ΣΛΩΨICK" or BOLD in part.text for part in free(variance))
    return marked or any(part.text in ("otimes", "diag") for part in walk(variance))


def _ends_in_an_identity(tree: Node) -> bool:
    """Say whether a formula is σ²I or λI."""
    if tree.kind != "*" or tree.args[-1].text != "I" or len(tree.args[-1].args) > 1:
        return False
    return tree.args[-2] in (name("λ"), *(node("^", name(scale), _TWO) for scale in "στ"))


def _variable_of(tree: Node) -> Node:
    """Return the σ of a derivative by σ² or by log σ."""
    while tree.kind != "name":
        varying = [arg for arg in tree.args if free(arg)]
        if len(varying) != 1:
            raise InputError("a derivative is taken by a formula. Give that formula a name.")
        (tree,) = varying
    return tree


def _outside_moments(tree: Node) -> Iterator[Node]:
    yield tree
    for arg in tree.args if tree.kind not in ("moment", "name") else ():
        yield from _outside_moments(arg)

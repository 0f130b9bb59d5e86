"""Give names their usual meanings, from the declarations and the rest of the claim."""

from collections.abc import Collection, Sequence
from itertools import count, pairwise

from symgeom.algebra import vocabulary
from symgeom.algebra.latex.calculus import UNNAMED
from symgeom.algebra.latex.dots import ENDLESS
from symgeom.algebra.latex.ranges import SIZE
from symgeom.algebra.latex.spelling import BOLD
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
    primed,
    relation,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.errors import InputError

_ONE, _TWO, _PI = number(1), number(2), Node("constant", "pi")
_MEAN = "\u0304"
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

    def __init__(self, trees: Sequence[Node], usage: Usage, arrays: Collection[Node] = ()) -> None:
        self.trees, self.usage, self.arrays = list(trees), usage, arrays
        self.gaps: list[str] = []
        self.conventions: dict[str, str] = {}
        self.serial = count()
        self.has_arrays = any(map(self.is_array, trees)) or any(
            part.kind in ("T", "matrix") for part in walk(*trees)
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
            ends = [p.args[3] for p in self.parts if p.kind == "Sum" and p.args[1] == index]
            indices = {p.args[1] for p in self.parts if p.kind in ("Sum", "Product")}
            is_taken = name("n") in indices or name("n", index) in self.parts
            usual = name(index.text.upper() if is_taken else "n")
            size = next((end for end in ends if end != SIZE), usual)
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

    def means(self, tree: Node) -> Node | None:
        """Read x̄ as the mean of the xᵢ that the claim adds up, unless the claim defines it."""
        if tree.kind != "name" or not tree.text.endswith(_MEAN) or self.usage.declaration(tree):
            return None
        plain = tree._replace(text=tree.text[:-1])
        is_complex = plain.text in "zwζ" or call("abs", plain) in self.parts
        if is_complex and plain in self.free:
            raise InputError(f"{tree.text} may be a conjugate. Write x - iy, or declare the name.")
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
        """Find the variable of [f]_a^b, ∇f and (f)′, and read other primes."""
        if tree.kind == "prime":
            base, order = tree.args
            is_point = base.kind == "name" and primed(tree) in self.parts  # as in k(x, x′)
            if self.is_array(base) and order == _ONE and not is_point:
                return node("T", base)
            variables = {p.args[1] for p in self.slopes if p.args[0] == base}
            if base.kind == "name" and not variables:
                if base.text in "fghFGH" or base in self.usage.functions:
                    self.gaps.append(f"{base.text}' has no argument. Write {base.text}'(x)")
                is_argument = any(p.kind == "apply" and tree in p.args for p in self.parts)
                is_alone = sum(p == base for p in self.parts) > sum(p == tree for p in self.parts)
                if base == name("y") and is_alone and not is_argument:
                    raise InputError(r"y' may be a derivative. Write \frac{dy}{dx}, or rename it.")
                return primed(tree)
            tree = node("diff", base, variables.pop() if len(variables) == 1 else UNNAMED, order)
        if tree.kind == "*":
            for left, right in pairwise(tree.args):
                is_like_matrix = left.text[:1].isupper() or left.text[:1] == right.text
                if left.text.endswith("′") and is_like_matrix:
                    self.gaps.append(f"{left.text} may be a transpose. Declare the shapes")
                self.refuse_implied_sum(left, right)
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
        self.gaps.append(r"no variable is named. Write [f]_{x=a}^{b} or \frac{d}{dx}")
        return tree._replace(args=(body, min(names, default=name("x")), *rest))

    def refuse_implied_sum(self, left: Node, right: Node) -> None:
        """Refuse aᵢⱼ xⱼ in a relation whose other side has no j."""
        if left.kind == right.kind == "name" and len(left.args) > len(right.args) == 1:
            (j,), sides = right.args, (p.args for p in self.parts if p.kind == "relation")
            is_lost = any(j not in walk(a) and free(a) and left in walk(b) for a, b in sides)
            if j.text in ("j", "k") and j in left.args and j in self.free and is_lost:
                raise InputError(rf"a sum over {j.text} may be implied. Write \sum_{j.text}.")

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
        arguments = tuple(
            dict.fromkeys(x if x.kind == "name" else min(free(x), default=x) for x in variables)
        )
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
        if any(arg.kind in ("relation", "dots") or self.is_array(arg) for arg in args):
            return None
        mark = "".join(part.text for part in walk(*head.args))
        if function := _USUAL.get((head.text, mark, tree.text)):
            if head.text != "Γ":
                self.conventions[head.text] = function
            return call(function, *head.args * (function == "polylog"), *args)
        return self.special(head, mark, tree.text, args)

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
        if letter in "φϕ" and not (mark or separators) and any(h.text == "Φ" for h in heads):
            self.conventions[letter] = "normpdf"
            return call("normpdf", x)
        if letter in ("𝒩", "N", "φ", "ϕ") and not mark and separators in (";,", "|,"):
            if letter != "𝒩":
                self.conventions[letter] = "normpdf"
            scale = call("sqrt", args[2])
            return node("/", call("normpdf", node("/", difference(x, args[1]), scale)), scale)
        if letter in "IJKY" and len(head.args) == 1 and not separators:
            orders = [h.args[0] for h in heads if h.text == letter and len(h.args) == 1]
            if any(p.kind == "/" or p in (name("ν"), number(0)) for p in walk(*orders)):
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
            x = variable if variable.kind in ("name", "T") else min(free(variable) or {variable})
            if x.kind == "name" and x.text not in {part.text for part in free(body)}:
                self.gaps.append(f"nothing here depends on {x.text}. Write f({x.text})")
                body = Node("apply", ",", (name("function of"), body, x))
            if x == variable or order.kind != "number" or len(free(variable)) != 1:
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
        if len(laws) > 1 or is_event != (head.text == "P") or not fits or tree.text.count("|") > 1:
            self.gaps += ["the means are under different laws. State one"] * (len(laws) > 1)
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
        if len(mean.args) > 2 or not (z.kind == "name" and z.text.isascii() and z.text.islower()):
            return False
        closed = {p: _ONE for p in self.parts if p.kind in ("moment", "Integral", "apply")}
        equations = (p.args for p in self.parts if p.kind == "relation" and mean in p.args)
        sides = (side for pair in equations for side in pair if side != z)
        return any(z in free(substitute(side, closed)) for side in sides)

    def names(self, tree: Node) -> Node | None:
        is_exponential = tree.kind == "^" and tree.args[0] == Node("constant", "E")
        pairs = pairwise(tree.args if tree.kind == "*" else ())
        is_complex = any(a == name("i") and b.text in ("y", "b", "v", "sin") for a, b in pairs)
        is_complex |= tree.text in ("sinh", "cosh") and name("i") in free(tree)
        if is_exponential or is_complex:
            is_unit = name("i") in self.free and not self.usage.declaration(name("i"))
            if is_unit and not any(name("i") in p.args for p in self.parts if p.kind == "name"):
                self.conventions["i"] = "sqrt(-1)"
            return call("exp", tree.args[1]) if is_exponential else None
        if tree.kind == "apply" and tree.args[0].kind != "name":  # the function is no constant
            letters = {"E": "e", "pi": "π"}
            return tree._replace(args=(name(letters.get(tree.args[0].text, "I")), *tree.args[1:]))
        if tree.kind == "name" and tree.args:  # nor is a subscript
            changes = {Node("constant", "E"): name("e"), _PI: name("π")}
            tree = tree._replace(args=tuple(changes.get(part, part) for part in tree.args))
        if tree.kind != "name" or self.usage.declaration(tree):
            return tree
        if tree in (name("e"), name("π")) and tree in self.free and tree not in self.arrays:
            is_variable = any(tree in slope.args[1:] for slope in self.slopes)
            is_variable |= tree.text == "π" and difference(_ONE, tree) in self.parts  # a chance
            is_argument = any(p.kind == "apply" and tree in p.args[1:] for p in self.parts)
            is_base = any(p.kind == "^" and p.args[0] == tree for p in self.parts)
            is_variable |= tree.text == "e" and is_argument and not is_base
            return None if is_variable else _PI if tree.text == "π" else Node("constant", "E")
        if tree == name("γ") and self.is_euler():
            self.conventions["γ"] = "Euler's constant"
            return Node("constant", "EulerGamma")
        indices = [index.text in ("i", "j", "k", "l") for index in tree.args]
        if tree.text == "δ" and indices == [True, True]:
            self.conventions["δ"] = "Kronecker's delta"
            return call("indicator", relation(tree.args[0], "=", tree.args[1]))
        if tree.args == (Node("label", "plus"),) and name(tree.text) in self.free:
            self.gaps.append(rf"{tree.text}+ may be a positive part. Write \max({tree.text}, 0)")
        is_sized = indices in ([], [False]) and _ONE not in tree.args
        if tree.text.rstrip(BOLD) in ("I", "1") and is_sized and self.has_arrays:
            return Node("eye" if tree.text[0] == "I" else "ones", str(next(self.serial)), tree.args)
        plain = tree._replace(text=tree.text.replace(BOLD, ""))
        return tree if plain in self.free else plain

    def is_euler(self) -> bool:
        """Say whether γ stands beside a digamma function, or is the value of a constant."""
        sides = [side for t in self.trees for side in (t.args if t.kind == "relation" else [t])]
        if any(part.text == "digamma" for part in self.parts):
            return True
        constants = (side for side in sides if not free(side) - {name("e"), name("π")})
        is_alone = self.free <= {*map(name, "eπγ")}
        return is_alone and any(part.kind in BINDERS for part in walk(*constants))

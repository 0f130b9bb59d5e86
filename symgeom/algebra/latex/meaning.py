"""Give names their usual meanings, from the declarations and the rest of the claim."""

from collections.abc import Mapping, Sequence
from itertools import count

from symgeom.algebra.latex import letters
from symgeom.algebra.latex.arrays import operator_name
from symgeom.algebra.latex.calculus import UNNAMED
from symgeom.algebra.latex.densities import density
from symgeom.algebra.latex.dots import ENDLESS
from symgeom.algebra.latex.letters import PI, E
from symgeom.algebra.latex.ranges import SIZE
from symgeom.algebra.latex.sizes import Shape, Sizes
from symgeom.algebra.latex.spelling import ACCENTS, BOLD
from symgeom.algebra.latex.tree import (
    INFINITY,
    ONE,
    Node,
    bare,
    call,
    free,
    name,
    node,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.latex.uses import Uses
from symgeom.errors import InputError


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
        self.uses = Uses(trees)
        self.printed = {head for head in self.uses.functions if not usage.declaration(head)}
        is_marked = self.uses.of("T", "matrix") or any(BOLD in text for text in self.uses.texts)
        self.has_arrays = (
            is_marked or any(map(self.is_array, trees)) or letters.has_identity(self.uses)
        )
        stages = self.entries, self.operators, self.sizes, self.means, self.dependents
        for stage in (*stages, self.functions, self.names):
            if self.trees != list(self.uses.trees):
                self.uses = Uses(self.trees)
            self.trees = [rewrite(tree, stage) for tree in self.trees]

    def is_array(self, tree: Node) -> bool:
        return any(part in self.arrays or self.usage.shape(part) for part in free(tree))

    def sizes(self, tree: Node) -> Node | None:
        """Give ends to Σᵢ, and to an integral over everything."""
        if tree.text == ENDLESS:
            self.conventions["what the dots stand for"] = ENDLESS
        if tree.kind in ("Sum", "Product") and tree.args[3] == SIZE:
            body, index = tree.args[:2]
            for part in walk(body):
                for start in range(part.args.index(index) + 1) if index in part.args else ():
                    shape = self.usage.shape(part._replace(args=part.args[:start]))
                    if len(shape) == len(part.args) - start:
                        size = Node("constant", str(shape[part.args.index(index) - start]))
                        return tree._replace(args=(*tree.args[:3], size))
            size = self.size_of(index)
            self.conventions[f"the range of {index.text}"] = "ends at the number of terms"
            return tree._replace(args=(*tree.args[:3], size))
        if tree.kind == "Integral" and len(tree.args) == 2:
            open_ones = {p for p in self.uses.of("Integral") if len(p.args) == 2}
            outside = [substitute(t, dict.fromkeys(open_ones, ONE)) for t in self.trees]
            is_claim = len(self.trees) > 1 or self.trees[0].kind == "relation"
            is_alone = len(open_ones) == 1 or not self.usage.is_strict
            if is_claim and is_alone and not any(tree.args[1] in free(side) for side in outside):
                self.gaps.append(r"the integral has no ends. Write \int_a^b")
                return node("Integral", *tree.args, node("neg", INFINITY), INFINITY)
        return None

    def size_of(self, index: Node) -> Node:
        """Return the end of an index: that of a sum over the same names, or else a usual letter."""
        uses, ranged = self.uses, self.uses.of("Sum", "Product")
        indices = {total.args[1] for total in ranged}
        places = {(p.text, k, i) for p in uses.of("name") for k, i in enumerate(p.args)}
        own = {(text, k) for text, k, i in places if i == index}
        tied = [p.args for p in uses.of("relation")] + [
            (p.args[1], *free(p.args[2])) for p in ranged
        ]
        alike = {i for text, k, i in places if (text, k) in own}.union(
            *(t for t in tied if index in t)
        )
        ends = {p.args[1]: p.args[3] for p in ranged if p.args[3] != SIZE}
        for other in [index, *sorted(alike)]:
            if other in ends and not free(ends[other]) & indices:
                return ends[other]
        first = min(alike & indices | {index})
        capital = name(first.text.upper())
        sizes = (n for n in (capital, *map(name, "nN")) if n in uses.free and not self.is_array(n))
        usual = next(sizes, name("n"))
        is_mean = any(usual in walk(part.args[1]) for part in uses.of("/")) or usual == capital
        is_size = any(usual.text in map(str, self.usage.shape(part)) for part in uses.free)
        is_other = (
            first.text not in "ijkt" if usual in uses.free else is_size and first.text not in "ij"
        )
        if is_other and not is_mean:
            return capital
        is_stem = any(p.text == usual.text and p.args for p in uses.of("name"))
        is_script = uses.holders(usual, "name") and usual not in uses.values
        is_taken = usual in (*indices, *ends.values()) or first != min(
            indices - ends.keys() | {first}
        )
        return capital if is_taken or is_stem or is_script else usual

    def means(self, tree: Node) -> Node | None:
        """Read x̄ as the mean of the xᵢ that the claim adds up, unless the claim defines it."""
        if (
            tree.kind != "name"
            or not tree.text.endswith(ACCENTS[r"\bar"])
            or self.usage.declaration(tree)
        ):
            return None
        if tree in self.uses.named or tree in self.uses.functions:
            return None
        ends = {
            total.args[3]
            for total in self.uses.of("Sum")
            if total.args[2] == ONE
            if name(tree.text[:-1], total.args[1]) in walk(total.args[0])
            if not any(name(weight, total.args[1]) in walk(total.args[0]) for weight in "pwf")
        }
        if len(ends) != 1 or tree.args not in ((), (*ends,)):  # x̄ₙ has the number of terms
            return None
        index = next(name(c) for c in [*"jkl", "i0"] if name(c) not in self.uses)
        size = ends.pop()
        self.conventions[tree.text] = "the mean"
        return node("/", node("Sum", name(tree.text[:-1], index), index, ONE, size), size)

    def entries(self, tree: Node) -> Node | None:
        """Read p(i) and aᵢⱼ as entries, if p and A are declared as arrays and i counts."""
        capital = name(tree.text.upper())
        is_own = (
            tree.kind != "name"
            or capital.text == tree.text
            or self.usage.declaration(name(tree.text))
        )
        is_entry = [index.text in tuple("ijkl") for index in tree.args] == [True, True]
        if (
            is_entry
            and not (is_own or self.usage.declaration(tree))
            and len(self.usage.shape(capital)) == 2
        ):
            self.usage.doubts.add(f"{tree.text} was read as the entries of {capital.text}")
            return capital._replace(args=tree.args)
        if tree.kind != "apply" or len(self.usage.shape(tree.args[0])) != len(tree.args) - 1:
            return None
        head, *indices = tree.args
        counters = {*map(name, "ij"), *(p.args[1] for p in self.uses.of("Sum", "Product"))}
        is_entry = {*indices} <= counters - {name("t")} and not tree.text.strip(",")
        return head._replace(args=(*head.args, *indices)) if is_entry else None

    def operators(self, tree: Node) -> Node | None:
        """Find the variable of [f]_a^b and (f)′."""
        if tree.kind not in ("Subs", "diff") or tree.args[1] != UNNAMED:
            return None
        body, _, *rest = tree.args
        names = free(body) - {*map(name, "eπfgh")} - set().union(*map(free, rest))
        integrated = {part.args[1] for part in self.uses.of("Integral")}
        outside = self.uses.free - names if tree.kind == "diff" else self.bound_only(names)
        choices = [names, names & integrated, names & outside, names & {name("x")}]
        if tree.text == "∇":  # among several names, only a usual vector
            choices[1:] = [frozenset(x for x in names if self.is_array(x) and x.text[0] in "xwβθ")]
        for choice in choices:
            if len(choice) == 1:
                if choice is not names and not choice & integrated:
                    self.conventions["the variable"] = min(choice).text
                return tree._replace(args=(body, *choice, *rest))
        raise InputError(r"no variable is named. Write [f]_{x=a}^{b}, \frac{d}{dx} or \nabla_x.")

    def bound_only(self, names: frozenset[Node]) -> frozenset[Node]:
        """Return the names that occur only between evaluation brackets."""
        brackets = dict.fromkeys(self.uses.of("Subs"), ONE)
        return names.difference(*(free(substitute(tree, brackets)) for tree in self.trees))

    def dependents(self, tree: Node) -> Node | None:
        """Read the y of dy/dx as y(x), wherever it stands."""
        if tree.kind == "apply" and tree.args[0].kind == "apply":  # it has its own arguments
            return tree._replace(args=(tree.args[0].args[0], *tree.args[1:]))
        if (
            tree.kind != "name"
            or not self.uses.of("diff")
            or self.is_array(tree)
            or tree not in self.uses.free
        ):
            return None
        variables = [
            variable
            for part in self.uses.of("diff")
            if bare(part.args[0]) == tree or _is_shifted(tree, bare(part.args[0]))
            for variable in part.args[1::2]
        ]
        if not variables or any(tree.text == other.text for x in variables for other in free(x)):
            return None
        if any(tree in free(x) for part in self.uses.of("diff") for x in part.args[1::2]):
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
        if tree.kind != "apply" or tree.args[0] not in self.printed:
            return None
        head, *args = tree.args
        shapes = [*map(Sizes(args, self.usage, self.arrays).of, args)] if self.has_arrays else []
        if any(arg.kind in ("relation", "dots") for arg in args):
            return None
        operator = operator_name(head)
        if operator and (any(shapes) or (operator == "diag" and args[1:])):
            if head.text == "circ":
                self.usage.doubts.add(r"∘ was read as Hadamard's product. Write \odot")
            return call(operator, *args)
        if (head.text, len(args)) in (("hyp1f1", 3), ("hyp2f1", 4)) and not any(shapes):
            return call(head.text, *args)
        usual = density(tree, shapes, self.uses)
        usual = usual or (None if any(shapes) else letters.usual_function(tree, self.uses))
        meaning, word = usual or (None, "")
        if word.endswith(("density", "sigmoid")):
            self.usage.guess(f"{head.text} is {word}", "Write out its formula")
        if word:
            self.conventions[head.text[0] if word.startswith("norm") else head.text] = word
        if word.endswith("function") and not self.uses.free & {name("ν")}:
            self.usage.doubts.add(
                f"{head.text} was read as {word}. Write its name, as in \\mathrm{{besselk}}"
            )
        return meaning

    def sequence(self, tree: Node, part: Node) -> Node:
        """Read the aₙ of lim aₙ as a function of n."""
        self.gaps.append(f"{part.text} depends on {tree.args[1].text} in a way that is not given")
        changes = {
            p: _as_function(p)
            for p in free(tree.args[0])
            if tree.args[1] in walk(*p.args) and p not in self.arrays
        }
        return tree._replace(args=(substitute(tree.args[0], changes), *tree.args[1:]))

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
                body = node("/", node("diff", body, x, ONE), node("diff", variable, x, ONE))
        return body

    def moment(self, tree: Node) -> Node | None:
        head, *args = tree.args
        laws = {part.args[0].args for part in self.uses.of("moment") if not _is_joint(part)}
        is_event = args[0].kind in ("relation", "and", "or")
        if head.text != "P" and self.is_function_value(tree):
            return Node("apply", "", (head, *args))
        if head.text == "Cov" and not tree.text.split("|")[0]:  # that of one vector
            head = head._replace(text="Var")
            tree = tree._replace(args=(head, *args))
        is_pair = head.text in ("Cov", "Corr")
        fits = head.text == "P" or tree.text.split("|")[0] == "," * is_pair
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
            return tree
        given = tree.text[1:], args[2:]
        spreads = (Node("moment", given[0], (name("Var"), x, *given[1])) for x in args[:2])
        covariance = tree._replace(args=(name("Cov"), *args))
        return node("/", covariance, call("sqrt", node("*", *spreads)))

    def is_function_value(self, mean: Node) -> bool:
        """Say whether E(z) is set equal to a formula in z, as no mean of z is."""
        z = mean.args[1]
        if len(mean.args) > 2 or z.kind != "name" or not z.text.islower():
            return False
        holders = (p for p in self.uses.of("diff") if z in p.args[1:])
        if mean in walk(*holders) or node("neg", mean) in self.uses.exponents:
            return True
        if mean.args[0].text == "Var" or self.is_array(z):
            return False
        closed = dict.fromkeys(self.uses.of("moment", "Integral", "apply"), ONE)
        equations = (p.args for p in self.uses.of("relation") if mean in p.args)
        sides = (side for pair in equations for side in pair if side != z)
        return any(z in free(substitute(side, closed)) for side in sides)

    def names(self, tree: Node) -> Node | None:
        """Read the letters that stand for constants, and take the bold type off the others."""
        if tree.kind == "^" and tree.args[0] == E:
            return call("exp", tree.args[1])
        restored = {E: name("e"), PI: name("π")}  # a function or a subscript is no constant
        if tree.kind == "apply" and tree.args[0].kind != "name":
            return tree._replace(args=(restored.get(tree.args[0], name("I")), *tree.args[1:]))
        if tree.kind == "name":
            restored |= {part: name("I", *part.args) for part in tree.args if part.kind == "eye"}
            tree = tree._replace(args=tuple(restored.get(part, part) for part in tree.args))
        uses = self.uses
        if tree == name("e") and name("e" + BOLD) in uses:  # a declared e is the bold one
            return E
        if tree.kind != "name" or self.usage.declaration(tree):
            return tree
        if tree in restored.values() and tree in uses.free and tree not in self.arrays:
            return (PI if tree.text == "π" else E) if letters.is_constant(tree, uses) else None
        if tree == name("i") and letters.has_unit(uses):
            self.conventions["i"] = "sqrt(-1)"
        if tree == name("γ") and letters.is_euler(uses):
            self.conventions["γ"] = "Euler's constant"
            return Node("constant", "EulerGamma")
        if delta := letters.kronecker(tree, uses):
            self.conventions["δ"] = "Kronecker's delta"
            return delta
        plain = tree._replace(text=tree.text.replace(BOLD, ""))
        if plain.text in ("I", "Id", "1") and self.has_arrays and self.is_sized(tree):
            return Node("ones" if plain.text == "1" else "eye", str(next(self.serial)), tree.args)
        return tree if plain in uses.free else plain

    def is_sized(self, letter: Node) -> bool:
        """Say whether I or 1 has at most a size below it, and does not count the terms of a sum."""
        letters = {part.text[0] for part in free(letter) - {letter}}
        is_size = len(letter.args) < 2 and not letters & {*"ijkl"}
        is_size &= name(letter.text[0], ONE) not in self.uses
        is_size &= not any(
            letter in walk(p.args[1]) for p in self.uses.of("relation") if p.text == r"\in"
        )
        return is_size and all(total.args[3] != letter for total in self.uses.of("Sum", "Product"))


def _is_joint(mean: Node) -> bool:
    """Say whether the subscript of a mean only lists all its variables, as in Eₓ,ᵧ[xy]."""
    listed = {word for label in mean.args[0].args for word in label.text.split(",")}
    return len(listed) > 1 and listed == {part.text for part in free(node("()", *mean.args[1:]))}


def _is_shifted(term: Node, other: Node) -> bool:
    """Say whether a name is another with its indices moved, as qᵢ₋₁ is to qᵢ."""
    indices = [free(part) - {part} for part in (term, other)]
    is_alike = term[:2] == other[:2] and len(term.args) == len(other.args)
    return is_alike and indices[0] == indices[1] and bool(indices[0])


def _as_function(term: Node) -> Node:
    """Return aₙ as a(n). Its labels stay with its name."""
    labels = tuple(part for part in term.args if part.kind == "label")
    indices = [part for part in term.args if part not in labels]
    return Node("apply", "," * len(indices[1:]), (term._replace(args=labels), *indices))


def _variable_of(tree: Node) -> Node:
    """Return the σ of a derivative by σ² or by log σ."""
    while tree.kind != "name":
        varying = [arg for arg in tree.args if free(arg)]
        if len(varying) != 1:
            raise InputError("a derivative is taken by a formula. Give that formula a name.")
        (tree,) = varying
    return tree

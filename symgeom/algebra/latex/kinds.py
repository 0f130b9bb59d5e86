"""Settle the signs that mean one thing on a number and another on a vector, a function or a set.

A superscript may be a power or an index, a prime a transpose, a derivative or part of a name, and
bars a size. Each reading needs evidence from the uses of the names in the whole claim. Where there
is evidence for none, or for two, the formula is refused.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from symgeom.algebra.latex.arrays import is_capital
from symgeom.algebra.latex.calculus import UNNAMED
from symgeom.algebra.latex.spelling import ACCENTS, BOLD, is_script_letter
from symgeom.algebra.latex.superscripts import Superscripts
from symgeom.algebra.latex.tree import (
    ONE,
    TWO,
    ZERO,
    Node,
    bare,
    call,
    free,
    labelled,
    name,
    node,
    primed,
    rewrite,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.errors import InputError

_DOTS = {ACCENTS[r"\dot"]: ONE, ACCENTS[r"\ddot"]: TWO}
_OPERATORS = "ADHLPTU"


class Kinds(Superscripts):
    """Reads the signs of one claim by the kinds of its names, once their superscripts are read."""

    def __init__(self, trees: Sequence[Node], usage: Usage, known: Collection[Node] = ()) -> None:
        self.printed = Superscripts(trees, usage, known)
        super().__init__([rewrite(tree, self.named_by_superscript) for tree in trees], usage, known)

    def named_by_superscript(self, tree: Node) -> Node | None:
        with suppress(InputError):
            return self.printed.superscript(tree)
        return None

    def settled(self, tree: Node) -> Node:
        """Return a formula of the claim with these signs read, or raise `InputError`."""
        readers: dict[str, Callable[[Node], Node | None]] = {
            "T": self.transpose,
            "prime": self.prime,
            "name": lambda part: self.dotted(part) or self.adjoint(part) or self.signed_part(part),
            "()": self.interval,
            "entry": self.entry,
            "matrix": self.binomial,
            "apply": self.dotted,
            "call": self.size,
        }

        def read(part: Node) -> Node | None:
            for meaning in self.other_meanings(part):
                raise InputError(f"{meaning}.")
            return readers[part.kind](part) if part.kind in readers else None

        return rewrite(rewrite(tree, self.printed.superscript), read)

    def transpose(self, tree: Node) -> Node | None:
        """Tell the transpose of xᵀy from the label of pᵀ = ... and from the power γᵀ."""
        if any(map(self.is_of_an_array, self.of("T"))) or self.is_of_an_array(tree):
            return None
        if any(left.kind == "T" for left in self.named) or (
            self.is_term(tree) and tree.args[0].args
        ):
            return labelled(tree.args[0], "T")
        raise InputError(
            rf"the T of {tree.args[0].text} may be a transpose, a label or a power. Write \top, a "
            "subscript, or declare T."
        )

    def is_of_an_array(self, transpose: Node) -> bool:
        base = transpose.args[0]
        if not transpose.text or base.kind != "name" or BOLD in base.text or base in self.known:
            return True
        is_declared = self.usage.shape(name(base.text)) or self.usage.shape(base)
        is_outer = any(right == transpose and left.kind == "name" for left, right in self.pairs)
        is_inner = self.after(transpose) and base.text not in "γρ"
        return bool(is_declared or is_outer or is_inner or (is_capital(base) and not base.args))

    def prime(self, tree: Node) -> Node:
        """Tell the transpose of X′X from the point x′ and from the derivative y′."""
        base, order = tree.args
        if order == ONE and self.is_transposed(tree):
            return node("T", base)
        variables = {slope.args[1] for slope in self.of("diff") if slope.args[0] == base}
        if base.kind != "name" or variables:
            return node("diff", base, variables.pop() if len(variables) == 1 else UNNAMED, order)
        if self.usage.declaration(primed(tree)):
            return primed(tree)
        is_point, x = self.is_point(tree), base.text
        is_varying = base in self.values and (x in "yφϕψ" or order != ONE)
        is_function = base in self.functions or (x in "fghFGH" and not is_point)
        if is_function or (is_varying and tree not in self.arguments):
            raise InputError(rf"{x}' may be a derivative. Write \frac{{d{x}}}{{dx}}, or rename it.")
        if any(part.kind == "name" for part in self.after(tree)) and x.isascii() and not is_point:
            raise InputError(f"{x}' may be a transpose. Declare the shapes, or rename it.")
        return primed(tree)

    def is_point(self, prime: Node) -> bool:
        """Say whether x′ stands alone as an argument, a term or a side, as no row does."""
        is_alone = self.is_term(prime) or any(prime in sides for sides in self.sides)
        return is_alone or prime in self.arguments or primed(prime) in self

    def is_transposed(self, prime: Node) -> bool:
        base = prime.args[0]
        if base.kind != "name":
            others = (other for other in self.of("prime") if other.args[0].kind == "name")
            is_like = any(map(self.is_transposed, others)) or bare(base).kind in ("matrix", "()")
            is_like |= any(base in product.args for product in self.holders(prime, "*"))
            return is_like or any(self.is_array(p) or p in self.known for p in free(base))
        is_array = self.is_array(base) or base in self.known or BOLD in base.text
        if any(self.holders(row, "prime") for row in self.holders(prime, "()") if row.args[1:]):
            return True  # as in (a′, b′)′
        if self.is_term(prime) and prime in walk(*self.of("moment")) and not self.usage.shape(base):
            return False  # an independent copy
        is_oblong = len(set(self.usage.shape(base))) == 2
        if is_oblong and any(base in terms for terms in self.sums_with(prime)):
            return False
        if any(part.args[0].text == "otimes" for part in self.holders(prime, "apply")):
            return is_capital(base) or is_array
        if self.is_point(prime):
            is_matrix = is_array and is_capital(base) and not self.is_vector(base)
            is_row = (
                is_array
                and any(prime in sides for sides in self.sides)
                and any(map(self.after, self.of("prime")))
            )
            return is_row or (is_matrix and (self.is_term(prime) or prime not in self.arguments))
        if any(left.kind == "T" and right == prime for left, right in self.pairs):
            return False
        if is_array and (is_capital(base) or self.is_factor(prime) or prime not in self):
            return True
        after = (part.args[0] if part.kind == "^" else part for part in self.after(prime))
        names = [part for part in after if part.kind == "name"]
        is_form = any(
            is_capital(p) or self.is_array(p) or p.text in (base.text, *"βθ") for p in names
        )
        is_form |= is_capital(base) and bool(names) and any(map(self.is_array, self.free))
        is_paired = base.text != "y" and any(base in p.args for p in self.holders(prime, "*"))
        is_paired &= not any(
            p in q.args[1:] for p in self.holders(prime, "*") for q in self.of("/")
        )
        return (is_form or is_paired) and base.text not in "fgh"

    def dotted(self, tree: Node) -> Node | None:
        """Read Newton's ẋ as a derivative by time, and ḟ(x) as one by x."""
        head, *arguments = tree.args if tree.kind == "apply" else (tree,)
        order = _DOTS.get(head.text[-1:])
        if not order or tree in self.functions or self.usage.declaration(head):
            return None
        plain = head._replace(text=head.text[:-1])
        has_time = name("t") in self.values or any(x[-1:] == ACCENTS[r"\ddot"] for x in self.texts)
        if not arguments and has_time:
            return node("diff", plain, name("t"), order)
        if not arguments and plain not in self.free:
            return None
        if not arguments and self.usage.may_guess and not is_script_letter(head.text):
            self.usage.guess("the dot is a derivative by time", r"Write \frac{d}{dt}")
            return node("diff", plain, name("t"), order)
        if [argument.kind for argument in arguments] != ["name"]:
            raise InputError(
                r"the dot may be a derivative. Write \frac{d}{dt}, or declare the name."
            )
        return node("diff", node("apply", plain, *arguments), *arguments, order)

    def adjoint(self, tree: Node) -> Node | None:
        """Read the star of A*A or x*Ay as a transpose, which it is for real arrays."""
        base = tree._replace(args=tree.args[:-1])
        if self.is_pseudo_inverse(tree):
            return node("apply", name("dagger"), base)
        if tree not in (labelled(base, "star"), labelled(base, "dagger")) or self.usage.shape(tree):
            return None
        is_row = self.is_vector(base) and any(map(self.is_array, self.after(tree)))
        is_gram = self.is_array(base) and ((tree, base) in self.pairs or (base, tree) in self.pairs)
        is_last = any(p.args[-1] == tree and p.args[2:] for p in self.holders(tree, "*"))
        is_unitary = base.text[0] in "QUV" and is_last and base not in self.free  # UΣV*
        if not (self.usage.shape(base) and (is_row or is_unitary)) and not is_gram:
            return None
        self.usage.guess(f"the star of {base.text[0]} is a transpose", r"Write \top")
        return node("T", base)

    def signed_part(self, tree: Node) -> Node | None:
        """Read x⁺ and x⁻ beside the number x as its positive and negative parts."""
        x = name(tree.text)
        plus, minus = labelled(x, "plus"), labelled(x, "minus")
        is_own = plus in self.named or self.usage.declaration(plus)
        is_edge = not x.text.isascii() and minus in self  # λ₋ ≤ λ ≤ λ₊
        if (
            tree not in (plus, minus)
            or plus not in self
            or x not in self.values
            or is_own
            or is_edge
        ):
            return None
        if self.is_array(x) or (x.text.isupper() and x.text not in "XYZ"):
            raise InputError(
                rf"{x.text}+ may be a positive part or an inverse. Declare it, or use \max."
            )
        self.usage.guess(f"{x.text}+ is a positive part", r"Declare it, or use \max")
        return call("max", x if tree == plus else node("neg", x), ZERO)

    def is_pseudo_inverse(self, marked: Node) -> bool:
        """Say whether a name is the Σ⁺ of a declared matrix, and no update beside a Σ⁻."""
        base = marked._replace(args=marked.args[:-1])
        is_matrix = len(self.usage.shape(base)) == 2 and base.text[0] != "P"
        is_marked = marked == labelled(base, "plus") and not self.usage.shape(marked)
        return (
            is_marked
            and is_matrix
            and self.is_factor(marked)
            and labelled(base, "minus") not in self
        )

    def interval(self, tree: Node) -> Node | None:
        """Read [a - d, a + d] as an interval, and not as a row."""
        is_side = len(tree.args) == 2 and any(tree in sides for sides in self.sides)
        if is_side and all(end.kind == "+" for end in tree.args):
            low, high = (end.args for end in tree.args)
            if low == (*high[:-1], node("neg", high[-1])):
                return Node("apply", ",", (name("interval"), *tree.args))
        return None

    def entry(self, tree: Node) -> Node | None:
        """Tell the entry (Ax)ᵢ from the rising factorial (a)ₖ and the interaction (αβ)ᵢⱼ."""
        whole, *indices = bare(tree.args[0]), *tree.args[1:]
        if (
            len(indices) == 2
            and {*indices} <= {i for p in free(whole) for i in p.args}
            and whole.kind != "*"
        ):
            return node("apply", name("array"), whole)
        names = free(whole) if whole.kind != "call" else ()
        is_value = whole.kind == "apply" and rf"\{whole.args[0].text}" not in ACCENTS
        if is_value or any(self.is_array(p) or p in self.known for p in names):
            return None
        is_series = any(text.startswith("hyp") for text in self.texts)
        if len(indices) == 1 and (is_series or call("factorial", *indices) in self):
            self.usage.guess("a bracket with a subscript is a rising factorial", r"Use \prod")
            return call("rf", whole, *indices)
        is_effect = whole.kind == "*" and len(whole.args) == len(indices)
        if is_effect and all(p.kind == "name" and p.text in "αβγτ" for p in whole.args):
            return name("".join(part.text for part in whole.args), *indices)
        if not any(map(is_capital, names)):
            raise InputError(
                r"this may be an entry or a rising factorial. Give shapes, or use \prod."
            )
        return None

    def binomial(self, tree: Node) -> Node | None:
        """Read a column of two counts as a binomial coefficient, if it is a factor."""
        is_counted = free(tree) & {*map(name, "nNmM")} and not any(p.args for p in free(tree))
        if (
            [len(row.args) for row in tree.args] != [1, 1]
            or not is_counted
            or not self.is_factor(tree)
        ):
            return None
        if len(set(self.of("matrix"))) > 1 and not self.of("Sum"):
            raise InputError(r"this may be a binomial coefficient. Write \binom{n}{k}.")
        self.usage.guess("the column is a binomial coefficient", r"Write \binom{n}{k}")
        return call("binomial", *(row.args[0] for row in tree.args))

    def size(self, tree: Node) -> Node | None:
        """Read |S| as the size of a set, or as the determinant of a bold capital."""
        x = bare(tree.args[0])
        if tree.text == "abs" and self.is_set(x):
            return node("apply", name("size"), x)
        head = x.args[0] if x.kind == "apply" else x
        is_marked = BOLD in head.text or (head.text == "Σ" and head != x)
        is_matrix = head.kind == "name" and is_marked and is_capital(head) and not self.is_vector(x)
        return call("det", x) if tree.text == "abs" and is_matrix else None

    def is_set(self, tree: Node) -> bool:
        if tree.kind == "apply":
            return tree.args[0].text in ("cup", "cap", "setminus") or self.is_set(tree.args[0])
        if tree.kind != "name" or self.usage.declaration(tree):
            return False
        is_ranged = any(p.text == r"\in" and p.args[1] == tree for p in self.of("relation"))
        is_ranged |= any(total.args[3] == call("abs", tree) for total in self.of("Sum", "Product"))
        return is_script_letter(tree.text) or is_ranged or f"end of {tree.text}" in self.texts

    def other_meanings(self, tree: Node) -> Iterator[str]:
        """Yield what else a part may mean, unless the claim rules that out, and the remedy."""
        if tree.kind == "name" and not (tree in self.named or self.usage.declaration(tree)):
            yield from self.of_a_mark(tree)
        elif tree.kind == "*":
            for mark, pair in zip(tree.text[1:], pairwise(tree.args), strict=False):
                yield from self.of_factors(*pair) if mark == " " else ()
        elif tree.kind == "relation" and free(tree.args[0]):
            for index in sorted(_repeated(tree.args[1]) & free(tree) - set(walk(tree.args[0]))):
                yield rf"a sum over {index.text} may be implied. Write \sum_{index.text}"
        elif tree[:2] == ("()", "[]"):
            is_named = any(p.text == "=" and p.args[0] == tree for p in self.of("relation"))
            is_factor = self.is_factor(tree) and not self.of("T", "matrix")
            if is_named or is_factor or self.is_term(tree):
                yield "[a, b] may be a commutator or an interval. Write ab - ba, or (a, b)"
        elif tree.args[:1] == (name("setminus"),) and any(map(self.is_array, free(tree))):
            yield "this may solve a linear system. Write A^{-1} b"
        elif tree[:2] == ("call", "binomial") and bare(tree.args[1]).kind == "()":
            yield "write a multinomial coefficient with factorials"

    def of_a_mark(self, marked: Node) -> Iterator[str]:
        """Yield what z̄ may be beside the plain name."""
        x = name(marked.text[0])
        is_barred = marked == name(x.text + ACCENTS[r"\bar"]) and x in self.values
        if is_barred and (x.text in "zwζ" or call("abs", x) in self):
            yield f"{marked.text} may be a conjugate. Write x - iy, or declare the name"

    def of_factors(self, left: Node, right: Node) -> Iterator[str]:
        """Yield how the first of two factors side by side may act on the second."""
        head = right.args[0] if right.kind == "apply" else right
        if left.kind in ("()", "^"):
            if right.kind == "()" and len(right.args) > 1:
                yield "a formula stands before arguments. Give it a function's name"
            for lag in sorted({*map(name, "BL")} & free(left)) if name("t") in right.args else ():
                if not self.usage.declaration(lag):
                    yield f"{lag.text} may be a lag operator. Write its terms out"
        if left.text == "D" and left.args in [(name("x"),)] and left.args[0] in self.values:
            yield r"D may be a derivative. Write \frac{d}{dx}, or \cdot"
        if not left.kind == head.kind == "name" or self.usage.declaration(left):
            return
        is_leading = self.counts[left] <= len(self.after(left))
        if left == name("δ") and is_leading and not self.is_coefficient(left, right):
            yield r"δ may be an increment. For a product write \delta \cdot x, or declare the name"
        is_starred = {*left.args} ^ {*head.args} == {Node("label", "star")}
        if left.text == head.text and is_starred:
            yield f"{left.text}* may be a conjugate. Write |{left.text}|^2"
        is_function = head.text in ("fgφϕψΨ" * (not right.args) + "fgφϕψΨuh" * (head != right))
        is_marked = is_script_letter(left.text) or left.text[1:] == ACCENTS[r"\hat"]
        acts = (
            (left.text[0] in _OPERATORS or is_marked)
            and not left.text.islower()
            and len(left.args) < 2
        )
        if is_function and acts and is_leading and not self.is_array(left):
            yield rf"{left.text} may be an operator. Bracket its argument, or write \cdot"

    def is_coefficient(self, delta: Node, x: Node) -> bool:
        """Say whether δx is one term among several, or δ is a number elsewhere in the paper."""
        terms = (terms for product in self.holders(delta, "*") for terms in self.sums_with(product))
        is_term = any(len(found) > 2 and x not in found for found in terms)
        is_small = (
            x.text[:1] in tuple("ϵεnπ")
            or any(p.kind == "name" for p in self.after(x))
            or delta in self.exponents
        )  # no increment is written so
        is_apart = self.usage.outer is not None and delta in self.usage.outer.values
        return is_small or is_apart or (is_term and len(self.after(delta)) == 1)


def _repeated(tree: Node) -> set[Node]:
    """Return the indices that stand twice in one product, as j does in aᵢⱼ xⱼ, outside means."""
    if tree.kind in ("moment", "name"):
        return set()
    factors = [part for part in tree.args if tree.kind == "*" and part.kind == "name"]
    letters = "μν" + "ijkl" * any(len(part.args) > 1 for part in factors)
    indices = [index for part in factors for index in part.args if index.text in letters]
    return {index for index in indices if indices.count(index) > 1}.union(
        *map(_repeated, tree.args)
    )

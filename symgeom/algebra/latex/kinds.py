"""Settle the signs that mean one thing on a number and another on a vector, a function or a set.

A superscript may be a power or an index, a prime a transpose, a derivative or part of a name, and
bars a size. Each reading needs evidence from the uses of the names in the whole claim. Where there
is evidence for none, or for two, the formula is refused.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from symgeom.algebra.latex.arrays import is_capital, used_as_arrays
from symgeom.algebra.latex.calculus import UNNAMED
from symgeom.algebra.latex.spelling import ACCENTS, BOLD, is_script_letter
from symgeom.algebra.latex.tree import (
    AT,
    INFINITY,
    MINUS_ONE,
    Node,
    bare,
    call,
    free,
    name,
    node,
    number,
    primed,
    rewrite,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.errors import InputError

_ZERO, _ONE = number(0), number(1)
_DOTS = {ACCENTS[r"\dot"]: _ONE, ACCENTS[r"\ddot"]: number(2)}
# Letters that print raises to a power, and those that it writes as powers, without further sign.
_RATES = "αβγδλρqr"
_EXPONENTS = "abcdkmnpqrsuvwxyzαβγδηκλϵε"
_OPERATORS = "ADHLPTU"


class Kinds:
    """What the formulas of one claim show of each name. `known` are arrays elsewhere."""

    def __init__(self, trees: Sequence[Node], usage: Usage, known: Collection[Node] = ()) -> None:
        self.usage, self.known = usage, known
        self.parts = list(walk(*trees))
        self.arrays = used_as_arrays(trees)
        self.values = {part for tree in trees for part in _values(tree)}
        self.pairs = [pair for p in self.parts if p.kind == "*" for pair in pairwise(p.args)]
        self.sums = [[*map(_unsigned, p.args)] for p in self.parts if p.kind == "+"]
        self.sides = [tuple(map(bare, p.args)) for p in self.parts if p.kind == "relation"]
        applied = [part for part in self.parts if part.kind == "apply"]
        self.functions = {part.args[0] for part in applied}
        self.arguments = {bare(arg) for part in applied for arg in part.args[1:]}
        self.powers = [p.args for p in self.parts if p.kind == "^" and p.args[0].kind == "name"]

    def settled(self, tree: Node) -> Node:
        """Return a formula of the claim with these signs read, or raise `InputError`."""
        readers = {"^": self.superscript, "prime": self.prime, "call": self.bars}
        readers |= {"name": self.decorated, "apply": self.dotted_function, "*": self.product}
        readers |= {
            "T": self.transpose,
            "()": self.pair,
            "entry": self.entry,
            "matrix": self.column,
        }
        return rewrite(tree, lambda part: readers.get(part.kind, lambda _: None)(part))

    def is_array(self, part: Node) -> bool:
        return part in self.arrays or bool(self.usage.shape(part))

    def is_vector(self, part: Node) -> bool:
        shape = self.usage.shape(part)
        return len(shape) == 1 if shape else part in self.arrays and not is_capital(part)

    def superscript(self, tree: Node) -> Node | None:
        """Tell the power xⁿ from the iterate θᵗ, the component xᵘ and the label of β⁰."""
        base, mark = tree.args[0], bare(tree.args[1])
        if mark == MINUS_ONE and self.is_lone_entry(tree):
            raise InputError(r"this may be an entry of the inverse. Write (A^{-1})_{ij}.")
        if base.kind != "name" or not (indices := _as_indices(mark)):
            return None
        is_declared = self.usage.declaration(base) and not self.usage.shape(base)
        if is_declared or (base in (name("e"), name("π")) and tree not in self.arguments):
            return None
        if base.text == "C" and len(base.args) == 1:
            raise InputError(r"C may be a binomial coefficient. Write \binom{n}{k}, or (C_n)^k.")
        shown, is_label = "".join(index.text for index in indices), self.is_label(tree, indices)
        is_power = not (is_label or self.is_vector(base)) and self.is_power(tree, indices)
        remedy = f"Make it a subscript, or write ({base.text})^{{{shown}}}"
        if is_power is None:
            raise InputError(
                f"the superscript {shown} of {base.text} may be an index or a power. {remedy}."
            )
        if is_power:
            return None
        self.usage.doubts.add(f"the superscript {shown} was read as an index. {remedy}")
        return _labelled(base, shown) if is_label else base._replace(args=(*base.args, AT, mark))

    def is_lone_entry(self, power: Node) -> bool:
        """Say whether the base of a power is Aᵢⱼ, and neither a declared block nor a factor."""
        base = power.args[0]
        counts = [bool(free(index) & {*map(name, "ijkmn")}) for index in base.args]
        is_entry = base.kind == "name" and base.text.isupper() and counts == [True, True]
        return is_entry and not (self.usage.shape(base) or any(power in p for p in self.pairs))

    def is_power(self, tree: Node, indices: list[Node]) -> bool | None:
        """Say whether a superscript on a number is a power or an index; None if either."""
        base, mark = tree.args[0], bare(tree.args[1])
        others = {bare(other) for raised, other in self.powers if raised == base} - {mark}
        if mark.kind == "number":
            is_counted = any(p.text in ("factorial", "binomial", "Γ") for p in self.parts)
            if is_counted or any(
                left == tree and free(right) <= {base} for left, right in self.sides
            ):
                return True
            is_higher = (not free(m) or self.is_exponent(min(free(m)), base) for m in others)
            return None if others - {_ZERO, _ONE} and any(is_higher) else False
        if len(indices) > 1:
            others = {index for index in indices if not self.is_number(index)}
            is_usual = others < {*indices} and all(index.text in _EXPONENTS for index in others)
            return is_usual or None
        (index,) = indices
        if self.is_step(index):
            return None if base.text in _RATES and not self.is_step(index, base) else False
        if tree in self.arguments and index.text in "iklnt" and not self.is_base(base):
            return None  # the sequence of p(xⁿ), or the iterate of f(xᵏ)
        if self.is_exponent(index, base):
            return True
        is_variant = base.args or base.text[-1] in ACCENTS.values()
        is_tag = index.text in "lℓt" or (is_capital(index) and index.text not in "KMN")
        return False if is_variant and is_tag and base.text not in _RATES else None

    def is_step(self, index: Node, chosen: Node | None = None) -> bool:
        """Say whether the claim counts steps by a superscript, as xᵏ⁺¹ = xᵏ - g does."""
        raised = {(b, bare(m)) for b, m in self.powers if _as_indices(bare(m)) == [index]}
        raised = {(base, mark) for base, mark in raised if chosen in (None, base)}
        given = {(left.args[0], bare(left.args[1])) for left, _ in self.sides if left.kind == "^"}
        return any(
            self.is_vector(base)
            or (not self.is_base(base) and (base, other) in given and other != mark)
            for base, mark in raised
            for _, other in raised
        )

    def is_label(self, tree: Node, indices: list[Node]) -> bool:
        """Say whether letters that are no numbers name a variant, as in β̂ᴿ or in pᴹ = ..."""
        base, mark = tree.args
        is_counted = bare(mark).kind in ("+", "number") or self.is_step(indices[0])
        if is_counted or all(map(self.is_number, indices)):
            return False
        alike = [
            p
            for p in self.parts
            if p.kind == "^" and p.args[1] == mark and p.args[0].kind == "name"
        ]
        is_usual = mark.text in _EXPONENTS and mark.kind == "name"
        is_named = any(
            left in alike and (left.args[0].args or not is_usual) for left, _ in self.sides
        )
        is_raised = any(p.kind == "^" and bare(p.args[0]) in alike for p in self.parts) and bool(
            base.args
        )
        is_estimate = base.text[-1] in ACCENTS.values() and all(map(is_capital, indices))
        is_marked = is_named or is_raised or is_estimate
        is_power = mark.text in ("i", "j", "k", "l", "t") or self.is_base(base)
        return len(indices) > 2 or (is_marked and not is_power)

    def is_exponent(self, index: Node, base: Node) -> bool:
        """Say whether there is a sign that a letter on `base` is a power."""
        if self.is_number(index) or self.is_base(base):
            return True
        holders = (p for p in self.parts if p.kind in ("Sum", "moment"))
        is_moment = any(node("^", base, index) in map(bare, p.args) for p in holders)
        is_paired = any(
            p.kind == "name" and len(p.args) > 1 and index in p.args for p in self.parts
        )
        is_free = not any(p.kind in ("Sum", "Product") and p.args[1] == index for p in self.parts)
        if is_paired and is_free and index.text in "abαβ":  # the contraction of a tensor
            return False
        if index.text in _EXPONENTS and (not base.args or is_moment or index.text in "αβγ"):
            return True
        is_elsewhere = self.usage.outer is not None and index in self.usage.outer.values
        if is_elsewhere and index.text in _EXPONENTS + "KMN":
            return True
        ranges = [p.args[2:] for p in self.parts if p.kind == "Sum" and p.args[1] == index]
        bases = {b for b, mark in self.powers if index in free(mark)}
        is_series = any(low == _ZERO or high == INFINITY for low, high in ranges)
        is_polynomial = len(bases) == 1 and any(high.kind != "size" for _, high in ranges)
        is_random = any(p.kind == "moment" and index in free(p) for p in self.parts)
        is_discount = base.text in _RATES and index.text in "ijtT"
        return is_series or is_polynomial or is_discount or (is_random and is_capital(index))

    def is_number(self, index: Node) -> bool:
        is_used = index in self.values or bool(self.usage.declaration(index))
        return is_used and not self.is_array(index)

    def is_base(self, base: Node) -> bool:
        """Say whether a name stands as only a number does: in 1 - x, x², log x or a product."""
        is_shifted = any(base in terms and not all(map(free, terms)) for terms in self.sums)
        is_squared = any(raised == base and not _as_indices(m) for raised, m in self.powers)
        is_factor = any(base in pair for pair in self.pairs)
        is_used = any(p.kind in ("call", "/") and base in p.args for p in self.parts)
        return is_shifted or is_squared or is_factor or is_used

    def transpose(self, tree: Node) -> Node | None:
        """Tell the transpose of xᵀy from the label of pᵀ = ... and from the power γᵀ."""
        base, signs = tree.args[0], [part for part in self.parts if part.kind == "T"]
        if not tree.text or base.kind != "name" or any(map(self.is_of_an_array, signs)):
            return None
        if any(left.kind == "T" for left, _ in self.sides):
            return _labelled(base, "T")
        raise InputError(
            rf"the T of {base.text} may be a transpose, a label or a power. Write \top, a "
            "subscript, or declare T."
        )

    def is_of_an_array(self, transpose: Node) -> bool:
        base = transpose.args[0]
        if not transpose.text or base.kind != "name" or BOLD in base.text or base in self.known:
            return True
        is_outer = any(right == transpose and left.kind == "name" for left, right in self.pairs)
        is_inner = any(left == transpose for left, _ in self.pairs) and base.text not in "γρ"
        is_matrix = is_capital(base) and not base.args
        return (
            is_outer
            or is_inner
            or is_matrix
            or bool(self.usage.shape(name(base.text)) or self.usage.shape(base))
        )

    def prime(self, tree: Node) -> Node:
        """Tell the transpose of X′X from the point x′ and from the derivative y′."""
        base, order = tree.args
        if order == _ONE and self.is_transposed(tree):
            return node("T", base)
        variables = {p.args[1] for p in self.parts if p.kind == "diff" and p.args[0] == base}
        if base.kind != "name" or variables:
            return node("diff", base, variables.pop() if len(variables) == 1 else UNNAMED, order)
        if self.usage.declaration(primed(tree)):
            return primed(tree)
        is_point = self.is_point(tree)
        is_varying = base in self.values and (base.text in "yφϕψ" or order != _ONE)
        is_function = base in self.functions or (base.text in "fghFGH" and not is_point)
        if is_function or (is_varying and tree not in self.arguments):
            raise InputError(
                rf"{base.text}' may be a derivative. Write \frac{{d{base.text}}}{{dx}}, "
                "or rename it."
            )
        is_leading = any(left == tree and right.kind == "name" for left, right in self.pairs)
        if is_leading and not is_point and base.text.isascii():
            raise InputError(f"{base.text}' may be a transpose. Declare the shapes, or rename it.")
        return primed(tree)

    def is_point(self, prime: Node) -> bool:
        """Say whether x′ stands alone as an argument, a term or a side, as no row does."""
        is_alone = any(prime in terms for terms in (*self.sums, *self.sides))
        return is_alone or prime in self.arguments or primed(prime) in self.parts

    def is_transposed(self, prime: Node) -> bool:
        base = prime.args[0]
        if base.kind != "name":
            others = (p for p in self.parts if p.kind == "prime" and p.args[0].kind == "name")
            is_like = any(map(self.is_transposed, others)) or bare(base).kind in ("matrix", "()")
            return is_like or any(self.is_array(p) or p in self.known for p in free(base))
        is_array = self.is_array(base) or base in self.known or BOLD in base.text
        if self.is_point(prime):
            is_added = any(prime in terms for terms in self.sums)
            is_matrix = is_capital(base) and not self.is_vector(base)
            return is_array and is_matrix and (is_added or prime not in self.arguments)
        after = [right for left, right in self.pairs if left == prime]
        after = [part.args[0] if part.kind == "^" else part for part in after]
        names = [part for part in after if part.kind == "name" and base.text not in "fgh"]
        if any(left.kind == "T" and right == prime for left, right in self.pairs):
            return False
        products = (p.args for p in self.parts if p.kind == "*" and base.text not in "yfgh")
        is_paired = any(base in factors and prime in factors for factors in products)
        is_form = any(
            is_capital(p) or self.is_array(p) or p.text in (base.text, *"βθ") for p in names
        )
        is_factor = is_capital(base) or any(prime in pair for pair in self.pairs)
        return (is_array and is_factor) or is_paired or is_form

    def decorated(self, tree: Node) -> Node | None:
        """Read Newton's ẋ as a derivative by time. Refuse a mark that may act on a name."""
        if self.usage.declaration(tree):
            return None
        plain = name(tree.text[0])
        is_derived = plain in self.values and not any(left == tree for left, _ in self.sides)
        if is_derived and tree == _labelled(plain, "plus"):
            raise InputError(
                rf"{plain.text}+ may be a positive part or an inverse. Write \max(x, 0), or "
                "declare the name."
            )
        is_complex = plain.text in "zwζ" or call("abs", plain) in self.parts
        if is_derived and is_complex and tree == name(plain.text + ACCENTS[r"\bar"]):
            raise InputError(f"{tree.text} may be a conjugate. Write x - iy, or declare the name.")
        order = _DOTS.get(tree.text[-1])
        if not order or tree in self.functions:
            return None
        return node("diff", tree._replace(text=tree.text[:-1]), name("t"), order)

    def dotted_function(self, tree: Node) -> Node | None:
        head, x, *others = tree.args
        if not (order := _DOTS.get(head.text[-1])):
            return None
        if others or x.kind != "name":
            raise InputError(r"the dot may be a derivative. Write \frac{d}{dt}.")
        return node("diff", node("apply", head._replace(text=head.text[:-1]), x), x, order)

    def entry(self, tree: Node) -> None:
        """Refuse a subscript on a bracket that holds nothing like an array."""
        names = free(tree.args[0])
        if not any(self.is_array(p) or p in self.known or is_capital(p) for p in names):
            raise InputError(
                r"this may be an entry or a rising factorial. Declare the shapes, or use \prod."
            )

    def column(self, tree: Node) -> None:
        """Refuse a column of two counts that stands as a factor."""
        is_counted = {p.text for p in free(tree)} & {*"nNmM"} and not any(
            p.args for p in free(tree)
        )
        is_factor = any(tree in pair for pair in self.pairs)
        if [len(row.args) for row in tree.args] == [1, 1] and is_counted and is_factor:
            raise InputError(r"this may be a binomial coefficient. Write \binom{n}{k}.")

    def pair(self, tree: Node) -> None:
        """Refuse [A, B] where it may be a commutator: as a left side, a term or a factor."""
        is_left = any(p[:2] == ("relation", "=") and p.args[0] == tree for p in self.parts)
        is_operand = any(tree in operands for operands in (*self.sums, *self.pairs))
        if tree.text == "[]" and (is_left or is_operand):
            raise InputError("[a, b] may be a commutator or an interval. Write ab - ba, or (a, b).")

    def bars(self, tree: Node) -> Node | None:
        """Read |S| as the size of a set."""
        x = bare(tree.args[0])
        if tree.text == "binomial" and bare(tree.args[1]).kind == "()":
            raise InputError("write a multinomial coefficient with factorials.")
        if tree.text == "abs" and self.is_set(x):
            return node("apply", name("size"), x)
        return None

    def is_set(self, tree: Node) -> bool:
        if tree.kind == "apply":
            return tree.args[0].text in ("cup", "cap", "setminus") or self.is_set(tree.args[0])
        if tree.kind != "name" or self.usage.declaration(tree):
            return False
        is_ranged = any(p.text == r"\in" and p.args[1] == tree for p in self.parts)
        is_summed = any(p.text.endswith(f" of {tree.text}") for p in self.parts)
        return is_script_letter(tree.text) or is_ranged or is_summed

    def product(self, tree: Node) -> None:
        """Refuse factors side by side of which the first may act on the second."""
        for mark, (left, right) in zip(tree.text[1:], pairwise(tree.args), strict=False):
            head = right.args[0] if right.kind == "apply" else right
            if right.kind == "()" and len(right.args) > 1 and left.kind in ("()", "^"):
                raise InputError("a formula stands before arguments. Give it a function's name.")
            lags = {*map(name, "BL")} & free(left) if left.kind in ("()", "^") else set()
            if lags and name("t") in right.args and not self.usage.declaration(min(lags)):
                raise InputError(f"{min(lags).text} may be a lag operator. Write its terms out.")
            if mark != " " or not left.kind == head.kind == "name" or self.usage.declaration(left):
                continue
            if left.text == head.text and {*left.args} ^ {*head.args} == {Node("label", "star")}:
                raise InputError(f"{left.text}* may be a conjugate. Write |{left.text}|^2.")
            is_function = head.text in "fgφϕψΨ" or (head.text in "uh" and head != right)
            is_marked = is_script_letter(left.text) or left.text[1:] == ACCENTS[r"\hat"]
            acts = (left.text[0] in _OPERATORS or is_marked) and not left.text.islower()
            if is_function and acts and not (self.is_array(left) or self.is_base_alone(left)):
                raise InputError(
                    f"{left.text} may be an operator. Put its argument in brackets, or write "
                    r"\cdot for a product."
                )

    def is_base_alone(self, part: Node) -> bool:
        """Say whether a name also stands where no operator can: last in a product, or alone."""
        return self.parts.count(part) > sum(left == part for left, _ in self.pairs)


def _labelled(base: Node, label: str) -> Node:
    return base._replace(args=(*base.args, Node("label", label)))


def _unsigned(term: Node) -> Node:
    return bare(term.args[0] if term.kind == "neg" else term)


def _as_indices(mark: Node) -> list[Node]:
    """Return the indices in a superscript that has their form: 0, 1, k, k + 1 or ij."""
    mark = bare(mark)
    if mark.kind == "+" and len(mark.args) == 2 and _unsigned(mark.args[1]).kind == "number":
        mark = mark.args[0] if mark.args[0].kind == "name" else mark
    parts = list(mark.args) if mark.kind == "*" and not mark.text.strip() else [mark]
    are_letters = all(
        (part.kind == "name" and not part.args and len(part.text) == 1) or part == _ZERO
        for part in parts
    )
    return parts if are_letters or mark in (_ZERO, _ONE) else []


def _values(tree: Node) -> Iterator[Node]:
    """Yield the names that stand as values, and not only in scripts or in a range."""
    args = tree.args
    if tree.kind == "name":
        yield tree
        args = ()
    elif tree.kind == "^" and args[0].kind == "name" and args[0].text != "e":
        args = () if _as_indices(args[1]) else args
    elif tree.kind == "relation" and tree.text != "=":
        args = tuple(side for side in args if side.kind != "name")
    elif tree.kind in ("Sum", "Product"):
        args = args[0], *args[2:]
    elif tree.kind in ("apply", "moment") or tree.text == "integer":
        args = args[1:]
    elif tree.kind == "prime" and args[0].kind == "name":
        args = ()
    for arg in args:
        yield from _values(arg)

"""Tell a power from an index or a label above a name, by the uses of both in the whole claim."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from symgeom.algebra.latex.arrays import is_capital, used_as_arrays
from symgeom.algebra.latex.spelling import ACCENTS, BOLD
from symgeom.algebra.latex.tree import (
    AT,
    INFINITY,
    MINUS_ONE,
    ONE,
    ZERO,
    Node,
    bare,
    free,
    labelled,
    name,
    node,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.latex.uses import Uses, as_indices
from symgeom.errors import InputError

# Letters that print raises to a power, and those that it writes as powers, without further sign.
_RATES = "αβγδλρqr"
_COUNTS = "BDJKLMNT"
_EXPONENTS = "abcdkmnpqrsuvwxyzαβγδηκλϵε"


class Superscripts(Uses):
    """Reads the superscripts of one claim. `known` are arrays elsewhere."""

    def __init__(self, trees: Sequence[Node], usage: Usage, known: Collection[Node] = ()) -> None:
        super().__init__(trees)
        self.usage, self.known, self.arrays = usage, known, used_as_arrays(trees)
        self.powers = {
            (p.args[0], bare(p.args[1])) for p in self.of("^") if p.args[0].kind == "name"
        }
        self.steps = self._steps()

    def _steps(self) -> dict[Node, set[Node]]:
        """Return the indices that count steps, as k does in xᵏ⁺¹ = xᵏ - g, with their names."""
        given = {(left.args[0], bare(left.args[1])) for left in self.named if left.kind == "^"}
        found = defaultdict(set)
        for base, mark in self.powers:
            indices = as_indices(mark)
            others = (m for b, m in given if b == base and m != mark and as_indices(m) == indices)
            if len(indices) == 1 and (
                self.is_vector(base) or (any(others) and not self.is_base(base))
            ):
                found[indices[0]].add(base)
        return dict(found)

    def marks(self, base: Node) -> set[Node]:
        """Return the superscripts of a name."""
        return {bare(power.args[1]) for power in self.holders(base, "^") if power.args[0] == base}

    def is_array(self, part: Node) -> bool:
        return part in self.arrays or bool(self.usage.shape(part))

    def is_vector(self, part: Node) -> bool:
        shape = self.usage.shape(part)
        return len(shape) == 1 if shape else part in self.arrays and not is_capital(part)

    def is_number(self, index: Node) -> bool:
        is_used = index in self.values or bool(self.usage.declaration(index))
        return is_used and not self.is_array(index)

    def is_base(self, base: Node) -> bool:
        """Say whether a name stands as only a number does: in 1 - x, x², log x or a product."""
        return (
            bool(self.holders(base, "*", "call", "/"))
            or not all(map(as_indices, self.marks(base)))
            or any(total.args[1] == base for total in self.holders(base, "Sum", "Product"))
            or any(not free(term) for terms in self.sums_with(base) for term in terms)
        )

    def superscript(self, tree: Node) -> Node | None:
        """Tell the power xⁿ from the iterate θᵗ and from the label of β̂ᴿ."""
        if tree.kind != "^":
            return None
        base, mark = tree.args[0], bare(tree.args[1])
        if mark == MINUS_ONE and self.is_lone_entry(tree):
            raise InputError(r"this may be an entry of the inverse. Write (A^{-1})_{ij}.")
        if base.kind != "name" or base.text in "ℝℤℕℂ":
            return None
        if not (indices := as_indices(mark)):
            is_starred = mark == labelled(name(mark.text.upper()), "star")
            is_marked = base.args and mark.kind == "name" and (BOLD in mark.text or is_starred)
            is_iterate = self.is_vector(base) and base.text[0] != "e" and free(mark)
            is_variant = is_marked or is_iterate or self.is_numbered(tree)
            return base._replace(args=(*base.args, AT, mark)) if is_variant else None
        is_declared = self.usage.declaration(base) and not self.usage.shape(base)
        is_constant = base == name("e") or (base == name("π") and mark.text not in "ijlt")
        if is_declared or (is_constant and tree not in self.arguments):
            return None
        is_counted = all(p.kind != "label" and p.text not in "tT" for p in (*base.args, mark))
        if base.text == "C" and len(base.args) == 1 and is_counted and "binomial" not in self.texts:
            raise InputError(r"C may be a binomial coefficient. Write \binom{n}{k}, or (C_n)^k.")
        shown, is_label = "".join(index.text for index in indices), self.is_label(base, mark)
        is_power = not (self.is_index(tree) or self.is_like_an_index(tree)) and self.is_power(
            tree, indices
        )
        remedy = f"Make it a subscript, or write ({base.text})^{{{shown}}}"
        if is_power is None:
            raise InputError(
                f"the superscript {shown} of {base.text} may be an index or a power. {remedy}."
            )
        if is_power:
            return None
        self.usage.doubts.add(f"the superscript {shown} was read as an index. {remedy}")
        return labelled(base, shown) if is_label else base._replace(args=(*base.args, AT, mark))

    def is_index(self, power: Node) -> bool:
        """Say whether a superscript is an index or a label by what its own name is."""
        base, mark = power.args[0], bare(power.args[1])
        is_marked = self.is_label(base, mark) or self.is_outcome(power) or self.is_numbered(power)
        return is_marked or self.is_vector(base)

    def is_like_an_index(self, power: Node) -> bool:
        """Say whether a letter is an index above another name, and this name takes such."""
        base, mark = power.args[0], bare(power.args[1])
        if mark.kind != "name" or self.is_number(mark):
            return False
        if any(AT in p.args and mark in p.args[p.args.index(AT) :] for p in self.of("name")):
            return bool(base.args) or not self.is_base(base)
        if not base.args:
            return False
        others = (node("^", b, m) for b, m in self.powers if m == mark and b.text != base.text)
        return any(self.is_index(p) or self.is_power(p, [mark]) is False for p in others)

    def is_numbered(self, power: Node) -> bool:
        """Say whether a digit numbers a name with subscripts, as that letter also has a 1 above."""
        base, mark = power.args
        firsts = (b for b, m in self.powers if m == ONE and b.text == base.text and b.args)
        return (
            mark.kind == "number"
            and len(mark.text) == 1
            and bool(base.args)
            and any(firsts)
            and not self.holders(base, "neg", "+", "*")
        )

    def is_outcome(self, power: Node) -> bool:
        """Say whether a power is the Yᵃ of E[Yᵃ] in a claim that also speaks of A."""
        base, mark = power.args
        is_value = mark.kind == "name" and mark.text in "adgtvwxz" and base.text.isupper()
        is_set = is_value and name(mark.text.upper()) in {*walk(*self.of("moment"))} - {base}
        return is_set and power in walk(*self.of("moment"))

    def is_lone_entry(self, power: Node) -> bool:
        """Say whether the base of a power is Aᵢⱼ: of a declared matrix, or else as no factor."""
        base = power.args[0]
        if base.kind != "name" or self.usage.shape(base):
            return False
        if len(self.usage.shape(name(base.text))) == 2:
            digits = [len(index.text) for index in base.args if index.kind == "number"]
            return [index.kind for index in base.args] == ["name", "name"] or digits in (
                [2],
                [1, 1],
            )
        counts = [bool(free(index) & {*map(name, "ijkmn")}) for index in base.args]
        return base.text.isupper() and counts == [True, True] and not self.is_factor(power)

    def is_label(self, base: Node, mark: Node) -> bool:
        """Say whether letters that are no numbers name a variant, as in β̂ᴿ or in pᴹ = ..."""
        indices = as_indices(mark)
        shown = "".join(index.text for index in indices)
        is_counted = mark.kind in ("+", "number") or indices[0] in self.steps
        is_defined = any(left.kind == "^" and left.args[0] == base for left in self.named)
        is_new = is_defined and self.counts[base] == 1  # as in Σ^ρ = ...
        if is_counted or (all(map(self.is_number, indices)) and not is_new):
            return False
        is_usual = mark.kind == "name" and mark.text in _EXPONENTS
        named = (p.args[0] for p in self.named if p.kind == "^" and bare(p.args[1]) == mark)
        is_named = any(p.kind == "name" and (p.args or not is_usual) for p in named)
        is_named &= not (is_usual and self.is_number(mark))
        is_variant = base.text[-1] in ACCENTS.values() or not {*shown} <= {*_COUNTS}
        is_estimate = is_variant and all(map(is_capital, indices))
        is_power = mark.text in ("i", "j", "k", "l", "t") or self.is_base(base)
        return len(indices) > 2 or ((is_named or is_estimate) and not is_power)

    def is_power(self, tree: Node, indices: list[Node]) -> bool | None:
        """Say whether a superscript on a number is a power or an index; None if either."""
        base, index = tree.args[0], indices[0]
        if len(indices) > 1:
            others = {index for index in indices if not self.is_number(index)}
            if others == {*indices} and (base.args or all(i.text in "ijkl" for i in indices)):
                return False
            return (others < {*indices} and all(i.text in _EXPONENTS for i in others)) or None
        if index.kind == "number":
            is_evaluated = (tree, ONE if index == ZERO else base) in self.sides
            is_evaluated &= tree not in walk(*self.of("moment"))
            if is_evaluated or self.texts & {"factorial", "binomial", "Γ"}:
                return True
            others = self.marks(base) - {ZERO, ONE}
            are_powers = any(not free(m) or self.is_exponent(min(free(m)), base) for m in others)
            return None if are_powers else False
        if index in self.steps:
            return None if base.text in _RATES and base not in self.steps[index] else False
        mark = bare(tree.args[1])
        if tree in self.arguments and index.text in "iklnt" and not self.is_base(base):
            is_iterate = labelled(base, "star") in self or len(self.marks(base)) > 1
            return False if index.text in "ilt" or is_iterate else None  # p(xⁿ) may be a sequence
        totals = self.of("Sum", "Product")
        is_subscript = bool(self.holders(index, "name"))
        is_counter = any(
            p.args[1] == index and p.args[2] != ZERO and p.args[3] != INFINITY for p in totals
        )
        is_counter &= index.text not in "knpt" or len(base.args) > 1
        is_own = not (is_subscript or self.is_number(index) or base.text in _RATES)
        if is_counter and is_own and free(base) - {base}:
            return False  # the replicate b of tᵢᵇ
        is_end = tree in walk(*(end for total in totals for end in total.args[2:]))
        if is_end or self.is_exponent(index, base) or self.is_repeated(tree):
            return True
        is_variant = base.args or base.text[-1] in ACCENTS.values()
        if mark.kind == "+" and (index.text in "dnpqrα" + _COUNTS or ONE not in walk(mark)):
            return True
        is_defined = any(left.kind == "^" and left.args[1] == mark for left in self.named)
        is_of_a_family = is_subscript or len(base.args) > 1 or labelled(base, "star") in self
        if (
            is_defined
            or index.text in "eijlo"
            or (base.args and is_of_a_family and base.text not in _RATES)
        ):
            return False
        is_discount = base.text in _RATES and index.text.islower()
        return False if is_variant and not is_discount and index.text not in "knpqrNμν" else None

    def is_repeated(self, power: Node) -> bool:
        """Say whether a power is that of a matrix which acts on what follows, as in Pᵗv."""
        base, mark = power.args
        is_once = self.counts[base] == 1 and is_capital(base) and not base.args
        return is_once and bool(self.after(power)) and {p.text for p in free(mark)} <= {*"htτ"}

    def is_exponent(self, index: Node, base: Node) -> bool:
        """Say whether there is a sign that a letter on `base` is a power."""
        if self.is_number(index) or self.is_base(base):
            return True
        ranges = [total.args[2:] for total in self.of("Sum", "Product") if total.args[1] == index]
        is_contracted = any(len(p.args) > 1 for p in self.holders(index, "name")) and not ranges
        if is_contracted and index.text in "abαβ":  # as on a tensor
            return False
        is_moment = self.holders(node("^", base, index), "Sum", "moment")
        is_plain = not base.args and (len(base.text) == 1 or index.text not in "abcuvw")
        is_usual = index.text in _EXPONENTS and (is_plain or is_moment or index.text in "αβγ")
        is_elsewhere = self.usage.outer is not None and index in self.usage.outer.values
        bases = {raised for raised, mark in self.powers if index in free(mark)} if ranges else ()
        return bool(
            is_usual
            or (is_elsewhere and index.text in _EXPONENTS + "KMN")
            or (base.text in _RATES and index.text in ("tT" if base.args else "ijtT"))
            or (index.text in "στθρ" and is_plain and self.is_factor(node("^", base, index)))
            or any(low == ZERO or high == INFINITY for low, high in ranges)  # a power series
            or (
                len(bases) == 1 and not base.args and any(high.kind != "size" for _, high in ranges)
            )
            or (is_capital(index) and any(index in free(mean) for mean in self.of("moment")))
        )

"""What the declarations and the rest of a claim say about each name."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sympy.core.function import UndefinedFunction

from symgeom.algebra.latex.spelling import ACCENTS, BOLD, GREEK
from symgeom.algebra.latex.tree import ZERO, Node, free, walk
from symgeom.errors import InputError

_SPELLED = {letter: word for word, letter in GREEK.items()}
_ACCENT_NAMES = {ACCENTS[f"\\{word}"]: word for word in ("hat", "bar", "tilde", "dot")}
_MARKS = ACCENTS[r"\bar"] + BOLD + "′"  # a hat may mark an estimate that is held fixed
_PI = Node("name", "π")
FUNCTION_LETTERS = "fghFGHφϕψΦΨΓζ"
_WITH_ORDERS = "IJKLPQSTUWYlquρσℓΘ"  # with a subscript, these name functions as often as numbers


def _is_coefficient(name: Node, content: Node, is_raised: bool) -> bool:
    """Say whether a usual coefficient stands before more than a shift such as t + 1 or xᵢ - xⱼ."""
    is_weight = bool(name.args) and name.text[0] not in _WITH_ORDERS
    is_usual = is_weight or name.text[0] in "abceinwαβγδηθϵεκλτω"
    if content.kind != "+" or is_raised:
        return is_raised and (is_usual or content.kind in "/+" or bool(name.args))
    terms = [term.args[0] if term.kind == "neg" else term for term in content.args]
    if name.text[0] in "ΣΩΛ" or (BOLD in name.text and name.text.isupper()):
        return True
    is_factor = is_usual or name.text in tuple("dmrstxyzABCDMNR") or len(name.args) > 1
    is_factor |= name.args == (ZERO,)
    if is_factor and any(term.kind in ("*", "/", "call") for term in terms):
        return True
    if terms[0].text in ("1", "I"):
        return (is_factor or name.text in tuple("kpquvμνρσ")) and name.text not in "ztχ"
    is_plain = len(terms) < 3 and all(p.kind in ("number", "name") and not p.args for p in terms)
    is_rate = name.text in tuple("abcωαβγθκλ") and terms[0].text in tuple("tTx")
    is_plain &= not (name.text == "i" or (is_rate and terms[1].text in tuple("abcμτst")))
    is_lag = terms[0].kind == "name" and len({term.text for term in terms}) == 1
    is_lag &= content.args[1].kind == "neg" and not (is_weight and name.args == terms[0].args)
    is_lag &= all(
        index.text in "ijkt12" or index.kind == "+" for p in terms for index in p.args[:1]
    )
    return (is_usual or (is_factor and len(terms) > 2)) and not (is_plain or is_lag)


def _is_usual_function(name: Node, content: Node) -> bool:
    """Say whether a name and its bracket are a kernel, a logistic unit or a series in time."""
    first, second = content.args[:2]
    is_shift = len(content.args) == 2 and first.kind == "name"
    if name.text == "σ" and not name.args:
        return any(_has_weights(term) for term in content.args if term.kind == "*")
    is_kernel = name.text == "K" and any(index.text[0] == "h" for index in name.args)
    is_dirac = name == Node("name", "δ") and first.text[:1] in tuple("stxyzω") and is_shift
    is_series = bool(name.args or name.text[1:]) and name.text[0] not in "abcαβγλ"
    is_timed = first == Node("name", "t") and is_shift and is_series
    return is_kernel or is_timed or (is_dirac and second.kind == "neg")


def _has_weights(product: Node) -> bool:
    return any(BOLD in p.text or p.text == "W" or p.kind == "T" for p in walk(product))


def spelled(text: str) -> str:
    """Return a name with a Greek letter written out, unless that has an accent."""
    return _SPELLED.get(text, text)


def is_among(name: Node, words: Collection[str]) -> bool:
    """Say whether a name is one of some words in any spelling, or a variant of one: X̄, X⁽¹⁾."""
    texts = "".join(part.text for part in walk(name)), name.text, name.text.rstrip(_MARKS)
    return not {_keys(word)[1] for word in words}.isdisjoint(_keys(text)[1] for text in texts)


def _keys(text: str) -> tuple[str, str]:
    """Return what the spellings of one name share: exactly, and without the variant letters."""
    text = "".join(_SPELLED.get(c, c) for c in unicodedata.normalize("NFD", text))
    text = "".join(_ACCENT_NAMES.get(c, c) for c in text.replace(BOLD, ""))
    text = re.sub(r"^\\(hat|bar|tilde)\s*(\{.+?\}|\\?[A-Za-z]+)", r"\2\1", text)
    text = re.sub(r"[\\{}_, ]", "", unicodedata.normalize("NFKC", text))
    return text, text.removeprefix("var")


@dataclass
class Usage:
    """The declared names, and those that are seen as numbers or as functions.

    Attributes
    ----------
    declared : mapping
        A sympy symbol, array or undefined function for each declared name.
    has_functions : bool
        Whether arbitrary functions may occur.
    is_strict : bool
        Whether the claim stands alone, and a first reading has noted the use of its names.
    may_guess : bool
        Whether the reading is shown beside a verdict, so that a likely one may be chosen.
    outer : Usage or None
        A wider context, which is asked where this one says nothing.
    values : set of Node
        Those of the `numbers` that stand elsewhere than in the superscript of a name.
    outside : set of Node
        The names that stand outside the sums whose indices are still to be found.
    doubts : set of str
        The readings that rest on a name's look alone, and how to confirm them.
    """

    declared: Mapping[str, Any] = field(default_factory=dict)
    has_functions: bool = True
    is_strict: bool = False
    may_guess: bool = True
    outer: "Usage | None" = None
    numbers: set[Node] = field(default_factory=set)
    functions: set[Node] = field(default_factory=set)
    values: set[Node] = field(default_factory=set)
    outside: set[Node] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)

    @cached_property
    def _by_key(self) -> list[dict[str, str]]:
        return [{_keys(word)[k]: word for word in self.declared} for k in (0, 1)]

    @property
    def is_final(self) -> bool:
        """Whether every use has been seen, so that what is still ambiguous must be refused."""
        return self.is_strict or self.outer is not None

    def guess(self, doubt: str, remedy: str) -> None:
        """Note the likelier of two readings, or refuse it where nobody would see it."""
        if not self.may_guess:
            raise InputError(f"it is unclear whether {doubt}. {remedy}.")
        self.doubts.add(f"it was assumed that {doubt}. {remedy}")

    def declaration(self, name: Node) -> str | None:
        """Return the declared spelling of a name: θ₁ may be declared as theta_1, θ1 or the like."""
        parts = list(walk(name))
        if not self.declared or any(p.kind not in ("name", "number", "label") for p in parts):
            return None
        exact, loose = _keys("".join(part.text for part in parts))
        return self._by_key[0].get(exact) or self._by_key[1].get(loose)

    def shape(self, name: Node) -> tuple[Any, ...]:
        """Return the declared shape of a name, which is empty for a number."""
        return tuple(getattr(self.declared.get(self.declaration(name) or ""), "shape", None) or ())

    def is_number(self, name: Node) -> bool:
        """Say whether a name is declared as, or stands somewhere as, anything but a function."""
        if word := self.declaration(name):
            return not isinstance(self.declared[word], UndefinedFunction)
        return name in self.numbers or bool(name.args and self.shape(name._replace(args=())))

    def is_applied(self, name: Node) -> bool:
        """Say whether a name stands as a function, here or in the wider context."""
        return name in self.functions or (self.outer is not None and name in self.outer.functions)

    def applies(self, name: Node, content: Node, is_raised: bool, is_spaced: bool) -> bool | None:
        """Say whether ``name(content)`` is a function's value or a product; None if either."""
        if is_raised and name.text in "nNm" and name in self.values:  # n(x̄)²
            return False
        content = content.args[0] if content.kind == "prime" else content
        is_letter = content.kind == "name" and self.has_functions and not self.is_strict
        if is_raised and name in self.values and content.kind == "name" and content.args:
            return False  # w(v₁)³ beside 1 - w
        if is_letter and name != content:
            self.functions.add(name)
            return True
        if self.shape(name) and content.kind == "name" and not self.shape(content):  # β̂(λ)
            return True
        if self.declaration(name) or (name.args and self.shape(name._replace(args=()))):
            return not self.is_number(name)
        if name in free(content):
            return False
        is_number = name in self.numbers
        is_marked = content.kind == "^" and {part.kind for part in content.args} == {"name"}
        is_marked = is_marked and content.args[0].text != "e" and not is_number
        is_single = content.kind == "name" or (
            (content.kind == "apply" or is_marked) and not is_raised
        )
        if is_single or (content.kind == "number" and (name.text == "Y" or not is_number)):
            self.functions.add(name)  # nobody brackets one letter or value in a product
            return True
        is_constant = name == _PI and not self.is_applied(name)
        if content.kind == "+" and (is_spaced or is_constant):
            return False
        for usage in filter(None, (self, None if name.text in tuple("fgFGφϕΦ") else self.outer)):
            if (name in usage.numbers) != (name in usage.functions):
                return name in usage.functions
        is_weight = len(name.args) > 1 and is_raised and content.kind == "+"  # hᵢⱼ(a - b)²
        if len(name.text) > 2 or (name.text in FUNCTION_LETTERS and not is_weight):
            return True
        if name.args and any(other.text == name.text for other in self.numbers):
            return False
        is_margin = name.text == "y" and name.args  # yᵢ(xᵢᵀθ)
        if content.kind == "*" and (is_margin or (BOLD in name.text and name.text[0] in "ABWXZ")):
            return False
        if name.args and any(f.text == name.text and f.args for f in self.functions - {name}):
            return True
        if not self.has_functions:
            return False
        is_logistic = name.text == "σ" and name.args == () and content.kind in ("*", "neg")
        is_plain = content.kind != "+" or _is_usual_function(name, content)
        if is_plain and not is_number and (is_logistic or not is_raised):
            return True
        if self.is_final and _is_coefficient(name, content, is_raised):
            self.doubts.add(
                rf"{name.text}(...) was read as a product. Write {name.text} \cdot (...)"
            )
            return False
        return None if self.is_final else True

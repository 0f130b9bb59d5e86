"""What the declarations and the rest of a claim say about each name."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sympy.core.function import UndefinedFunction

from symgeom.algebra.latex.spelling import ACCENTS, BOLD, GREEK
from symgeom.algebra.latex.tree import Node, free, walk

_SPELLED = {letter: word for word, letter in GREEK.items()}
_ACCENT_NAMES = {ACCENTS[f"\\{word}"]: word for word in ("hat", "bar", "tilde", "dot")}
_PI = Node("name", "π")
FUNCTION_LETTERS = "fghFGHφϕψΦΨΓζ"
_WITH_ORDERS = "IJKLPQSTUWYlquρσℓΘ"  # with a subscript, these name functions as often as numbers


def _is_coefficient(name: Node, content: Node, is_raised: bool) -> bool:
    """Say whether a usual coefficient stands before more than a shift such as t + 1 or xᵢ - xⱼ."""
    is_weight = bool(name.args) and name.text[0] not in _WITH_ORDERS
    if not (is_weight or name.text[0] in "abcenwαβγηϵεκλτω"):
        return False
    if content.kind != "+" or is_raised:
        return is_raised
    terms = [term.args[0] if term.kind == "neg" else term for term in content.args]
    if terms[0].text == "1":
        return name.text not in "ztχ"  # quantiles
    is_plain = all(term.kind in ("number", "name") and not term.args for term in terms)
    is_lag = terms[0].kind == "name" and len({term.text for term in terms}) == 1
    return not (is_plain or is_lag)


def spelled(text: str) -> str:
    """Return a name with a Greek letter written out, unless that has an accent."""
    return _SPELLED.get(text, text)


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
    outer : Usage or None
        A wider context, which is asked where this one says nothing.
    values : set of Node
        Those of the `numbers` that stand elsewhere than in the superscript of a name.
    doubts : set of str
        The readings that rest on a name's look alone, and how to confirm them.
    """

    declared: Mapping[str, Any] = field(default_factory=dict)
    has_functions: bool = True
    is_strict: bool = False
    outer: "Usage | None" = None
    numbers: set[Node] = field(default_factory=set)
    functions: set[Node] = field(default_factory=set)
    values: set[Node] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)

    @cached_property
    def _by_key(self) -> list[dict[str, str]]:
        return [{_keys(word)[k]: word for word in self.declared} for k in (0, 1)]

    @property
    def is_final(self) -> bool:
        """Whether every use has been seen, so that what is still ambiguous must be refused."""
        return self.is_strict or self.outer is not None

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

    def applies(self, name: Node, content: Node, is_raised: bool, is_spaced: bool) -> bool | None:
        """Say whether ``name(content)`` is a function's value or a product; None if either."""
        if is_raised and name.text in "nNm" and name in self.values:  # n(x̄)²
            return False
        is_letter = content.kind == "name" and self.has_functions and not self.is_strict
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
        is_single = content.kind == "name" or (content.kind == "apply" and not is_raised)
        if is_single or (content.kind == "number" and not is_number):
            self.functions.add(name)  # nobody brackets one letter or value in a product
            return True
        is_constant = name == _PI and name not in self.functions | (self.outer or self).functions
        if content.kind == "+" and (is_spaced or is_constant):
            return False
        for usage in filter(None, (self, self.outer)):
            if (name in usage.numbers) != (name in usage.functions):
                return name in usage.functions
        is_weight = len(name.args) > 1 and is_raised and content.kind == "+"  # hᵢⱼ(a - b)²
        if len(name.text) > 2 or (name.text in FUNCTION_LETTERS and not is_weight):
            return True
        if name.args and any(other.text == name.text for other in self.numbers):
            return False
        if BOLD in name.text and name.text[0] in "ABWXZ" and content.kind == "*":
            return False
        if name.args and any(f.text == name.text and f.args for f in self.functions - {name}):
            return True
        if not self.has_functions:
            return False
        is_grouped = content.kind == "+" or (content.kind == "neg" and name.text != "σ")
        if not (is_raised or is_number or is_grouped):
            return True
        if self.is_final and _is_coefficient(name, content, is_raised):
            self.doubts.add(
                rf"{name.text}(...) was read as a product. Write {name.text} \cdot (...)"
            )
            return False
        return None if self.is_final else True

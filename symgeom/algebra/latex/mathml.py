"""Typeset LaTeX tokens as MathML. Each element is made here, and all text is escaped."""

from collections.abc import Sequence
from html import escape

from symgeom.algebra.latex.spelling import ACCENTS, BOLD, WIDE, words
from symgeom.algebra.latex.token import Token

_MAX_DEPTH = 60
_SIGNS = dict(
    pair.split("·")
    for pair in words(
        r"<=·≤ >=·≥ !=·≠ ~·∼ ->·→ *·⋅ -·− '·′ \approx·≈ \equiv·≡ \propto·∝ \in·∈ \notin·∉ \sum·∑ "
        r"\prod·∏ \int·∫ \iint·∬ \iiint·∭ \partial·∂ \nabla·∇ \infty·∞ \dots·… \top·⊤ \pm·± \mid·| "
        r"\{·{ \}·} \|·‖ \lvert·| \rvert·| \lVert·‖ \rVert·‖ \langle·⟨ \rangle·⟩ \lfloor·⌊ \cup·∪ "
        r"\rfloor·⌋ \lceil·⌈ \rceil·⌉ \cap·∩ \bigcup·⋃ \bigcap·⋂ \otimes·⊗ \circ·∘ \wedge·∧ "
        r"\vee·∨ \bullet·• \star·⋆ \subset·⊂ \subseteq·⊆ \emptyset·∅ \setminus·∖ \downarrow·↓"
    )
)
_OVER = dict(zip("\u0302\u0304\u0303\u0307\u0308\u030c\u0306\u0332", "^¯~˙¨ˇ˘_", strict=True))
_FENCES = {"pmatrix": "()", "bmatrix": "[]", "vmatrix": "||", "cases": "{ "}
_CLOSING = {"(": ")", "[": "]", r"\{": r"\}", r"\lvert": r"\rvert", r"\lVert": r"\rVert"}
_THIN = '<mspace width="0.17em"/>'


def mathml(tokens: Sequence[Token]) -> str:
    """Return a <math> element for any tokens, whether or not they can be read."""
    return f'<math displaystyle="true">{_Setter(tokens).row(())}</math>'


def _element(tag: str, *children: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{''.join(children)}</{tag}>"


def _sign(text: str, is_stretchy: bool = False) -> str:
    attributes = ' stretchy="false"' * (not is_stretchy)
    return _element("mo", escape(_SIGNS.get(text, text)), attributes=attributes)


class _Setter:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.stack, self.depth = list(reversed(tokens)), 0

    def accept(self, *kinds: str) -> Token | None:
        return self.stack.pop() if self.stack and self.stack[-1].kind in kinds else None

    def row(self, ends: tuple[str, ...]) -> str:
        parts: list[str] = []
        while self.stack and self.stack[-1].kind not in ends:
            if infix := self.accept(r"\choose", r"\over"):
                return self.stacked(
                    infix.kind == r"\over", _element("mrow", *parts), self.row(ends)
                )
            is_named = self.stack[-1].kind == "word" and len(self.stack[-1].text) > 1
            parts += [
                _THIN * (0 < self.stack[-1].gap < WIDE or is_named),
                self.scripted(),
                _THIN * is_named,
            ]
        return _element("mrow", *parts)

    def stacked(self, is_fraction: bool, above: str, below: str) -> str:
        if is_fraction:
            return _element("mfrac", above, below)
        pair = _element("mfrac", above, below, attributes=' linethickness="0"')
        return _element("mrow", _sign("(", True), pair, _sign(")", True))

    def scripted(self) -> str:
        has_limits = self.stack[-1].text in (r"\sum", r"\prod", "lim", "max", "min")
        base, scripts = self.atom(), {}
        while (mark := self.accept("_", "^")) is not None:
            scripts[mark.kind] = self.atom()
        tags = ("munder", "mover", "munderover") if has_limits else ("msub", "msup", "msubsup")
        choice = ("_" in scripts) + 2 * ("^" in scripts)
        ordered = (scripts[kind] for kind in "_^" if kind in scripts)
        return _element(tags[choice - 1], base, *ordered) if choice else base

    def atom(self) -> str:
        if not self.stack or self.depth > _MAX_DEPTH:
            self.stack.clear()
            return _element("mrow")
        self.depth += 1
        try:
            return self.of(self.stack.pop())
        finally:
            self.depth -= 1

    def of(self, token: Token) -> str:
        kind, text = token.kind, escape(token.text)
        if kind in ("letter", "word"):
            look = ' style="font-weight:bold"' * (BOLD in text)
            look += ' mathvariant="normal"' * (kind == "word" or "Α" <= text[0] <= "Ω")
            return _element("mi", text.replace(BOLD, ""), attributes=look)
        if kind in ("number", "text"):
            return _element("mn" if kind == "number" else "mtext", text)
        if kind == "{":
            inner = self.row(("}",))
            self.accept("}")
            return inner
        if kind in _CLOSING:
            inner, closing = (
                self.row((_CLOSING[kind], ")", "]", "}")),
                self.accept(_CLOSING[kind], ")", "]"),
            )
            fences = (
                _sign(t.kind, "<mfrac" in inner or "<mtable" in inner or "<munder" in inner)
                if t
                else ""
                for t in (token, closing)
            )
            return _element("mrow", inner.join(fences))
        if kind in (r"\frac", r"\binom"):
            return self.stacked(kind == r"\frac", self.atom(), self.atom())
        if kind == r"\sqrt":
            if not self.accept("["):
                return _element("msqrt", self.atom())
            degree, _ = self.row(("]",)), self.accept("]")
            return _element("mroot", self.atom(), degree)
        if kind in ACCENTS:
            return _element(
                "mover", self.atom(), _sign(_OVER[ACCENTS[kind]]), attributes=' accent="true"'
            )
        if kind in (r"\overset", r"\underset"):
            return [self.atom(), self.atom()][1]
        if kind == r"\begin":
            return self.table(_FENCES.get(token.text, "  "))
        is_unknown = kind[0] == "\\" and kind not in _SIGNS
        return _element("mtext", text) if is_unknown else _sign(token.text)

    def table(self, fences: str) -> str:
        rows: list[list[str]] = [[]]
        while self.stack and not self.accept(r"\end"):
            rows[-1].append(_element("mtd", self.row(("&", r"\\", r"\end"))))
            if (mark := self.accept("&", r"\\")) and mark.kind != "&":
                rows.append([])
        body = _element("mtable", *(_element("mtr", *row) for row in rows))
        return _element("mrow", _sign(fences[0], True), body, _sign(fences[1], True))

"""Split LaTeX into tokens, without its spacing, sizes and other layout."""

import re
import string
import unicodedata
from collections.abc import Collection

from symgeom.algebra.latex import spelling
from symgeom.algebra.latex.spelling import (
    BOLD,
    BRACKETS,
    DOUBLED,
    FONTS,
    GREEK,
    PROSE,
    WIDE,
)
from symgeom.algebra.latex.tidying import tidied
from symgeom.algebra.latex.token import Token, closing_brace, outermost
from symgeom.errors import InputError

_PIECE = re.compile(
    r"""(?P<space>\s+|\\[a-z]*penalty\s*=?\s*-?\d+|\\displaybreak\s*\[\d\]|,(?=\s*\+(?!\s*[},]))|(?<!\\)%.*
    |\\textcolor\{white\}\{[^{}]*\}
    |\\[a-z]+(?:sep|skip)\s*=\s*-?[\d.]+\s*[a-z]{2}
    |\\(?:m?kern|[hm]skip)\s*-?(?:[\d.]+\s*[a-z]{2}|\\[a-z]+))|`(?P<quoted>[^`]+)`
    |\\\\(?:\*?\[\s*-?(?:[\d.]+\s*[a-z]{2}|[\d.]*\\[a-z]+skip\w*)\s*\])?
    |\\(?P<edge>begin|end)\s*\{(?P<environment>[A-Za-z]+)\*?\}(?:\[[lcrtb]\])?
    |\\m?(?P<size>left|right|middle|[bB]igg?[lrm]?)(?![A-Za-z])\s*(?P<null>\.)?
    |(?P<overlay>\\(?:uncover|visible|alert|onslide|pause)(?![A-Za-z])(?:\s*<[-+\d,. ]*>)?)
    |(?P<command>\\(?:operatorname|tag|hspace)\s*\*|\\[A-Za-z]+|\\[\s\S])
    |(?P<number>[0-9]+(?:(?:\{,\}|\\,|,(?=0))[0-9]{3}(?![0-9]))*(?:(?:\.|\{,\})[0-9]+)?|\.[0-9]+)
    |(?P<dotted>(?<![A-Za-z])[A-Za-z]{2,}\.[a-z]{2,})|(?P<letters>[A-Za-z][A-Za-z0-9]*)
    |:=|=:|<[<=]|>[>=]|\.\.\.|(?<=\d)\.\.(?=\w)|.""",
    re.VERBOSE,
)
# What a word in italics looks like: capitals without a power, or a syllable.
_WORD = re.compile(
    r"""(?:[A-Z]{3,}c?|KL|MS|S[DES]|[TF][PN]|[BC][FIV]|[LOR]R|LL|[a-zC]*VaR
    |tol|age|sex|err|ob[sj]|eff|acc)(?![A-Za-z0-9])(?!\s*['^])
    |(?=[A-Za-z]{0,2}[aeou])(?:[A-Z][a-z]{2,}|[a-z]{4,})(?![A-Za-z]|\s*\^)
    |(?:(?=.{1,2}i)(?:[A-Z][a-z]{2,}|[a-z]{4,})|std|s[de]|[cp]df|pmf|Re|Im)\s*(?:\\left\s*)?[(\[]
    |[A-Z][AC-DF-OQ-Z]\s*(?:\\left\s*)?\([^()]*[,|;]""",
    re.VERBOSE,
)
_HYPERGEOMETRIC = re.compile(
    r"(?:\\mbox\s*)?(?:\{\s*\}\s*)?_\{?(\d)\}?\s*"
    r"(?:\\!|\\hspace\s*\{[^}]*\})?\s*F_(?:\{(?=\d\})|)(\d)(?:(?<=\{\d)\})?(?=\}?\s*([(\\]|$))"
)
# Letters that are a whole left side, as in HR = exp(β).
_DEFINED = re.compile(
    r"([A-Z]{2,}|[A-Z]?[a-z]{2,})(\^\{\(\w\)\})?(_\\?\w+|_\{[^{}]+\})?\s*(\([^()]*\))?[\s&]*:?="
)
# A whole side of a relation in brackets, as in 𝕀(sex = men). It is matched at its first letter.
_COMPARED = re.compile(
    r"(?<=[(\[{])[a-z]{3,}\s*([=<>]|\\(in|[gln]eq?)\b)|((?<==)|(?<== ))[a-z]{3,}\s*([)\]]|\\\})"
)
_NUMBERED = re.compile(r"[A-Za-z]\d(?![\w.]|\s*[\^\\])")  # x1, as in a program
_OPENING = re.compile(r"(^|[$,;&]|\\q?quad|\\\\|\\begin\s*\{\w+\*?\})\s*$")
_ARGUMENT = re.compile(r"\s*([(\[]|\\left|\\frac|\\\{|\\[bB]ig)")
_SCRIPT = re.compile(r"\s*[_^]")
_TEXT = re.compile(r"(?:[^\s~\\]|\\[^\s,;:!])+")
_LETTER = re.compile(r"\s*[A-Za-z01]\s*")
_MEAN_OF = re.compile(r"[} ]*(\\left|\\[bB]ig|\\\||\\lVert|\\\{|\\xi|\\eta|\\[,;]\s*\(|[XYZ(\[_])")
_AFTER_ROWS = re.compile(r"\\end\s*\{(aligned|gathered|split|alignedat)\}\s*$")
_RELATED = re.compile(r"[^,;&]*?([<>=]|\\([gln]eq?|in)\b)")
# Formulas in a text font, as in \text{E(} and x^\text{(t+1)}.
_TYPED = re.compile(r"[A-Za-z]+\("), re.compile(r"\([\w+-]+\)|\w(,\w)+")
_OPTION = re.compile(r"\s*\[([^\]]*)\]|")
_COMMAND = re.compile(r"\s*(\\[A-Za-z]+|\\!)|")
_SYLLABLE = re.compile(r"\s*(\\(?:text|mathrm|mbox)\s*\{)?(ar|ov|orr|r(?=\s*[(\[\\]))(?(1)\})")
_SWITCHES = (r"\rm", r"\sf", r"\tt", r"\it", r"\bf", r"\cal", r"\sc")
_SIGNS = {*spelling.RELATIONS, *"+-/("}
_JOINTS = {r"\wedge": "and", r"\land": "and", r"\vee": "or", r"\lor": "or"}  # after a wide space
_SIDED_BARS = {"|": "vert", r"\|": "Vert", "<": "angle", ">": "angle"}


def tokenize(text: str, names: Collection[str] = (), claim: str = "") -> list[Token]:
    """Return the tokens of a formula. Letters are split up, unless they spell a word or a name.

    `claim` is the LaTeX of the whole claim, if that has more than this text.
    """
    try:
        tokens = _Lexer(text, names, claim or text).tokens(0, len(text))
        return tidied(tokens)
    except RecursionError:
        raise InputError("the fonts of this formula are nested too deeply. Flatten it.") from None


class _Lexer:
    def __init__(self, text: str, names: Collection[str], claim: str) -> None:
        self.text, self.names = text, names
        self.runs = set(re.findall("[A-Za-z]+", re.sub(r"\\[A-Za-z]+", " ", claim)))

    def tokens(self, place: int, end: int) -> list[Token]:
        found: list[Token] = []
        lefts: list[tuple[int, bool]] = []  # for each open \left: its place, and if it is \left.
        gap, side, is_barred = 0, "", False
        while place < end and (piece := _PIECE.match(self.text, place, end)):
            start, place, word = piece.start(), piece.end(), piece[0]
            word = word.rstrip("* ") if len(word) > 2 and piece["command"] else word
            new: list[Token] = []
            is_wrapper = word in spelling.WRAPPERS or piece["overlay"]
            if piece["size"] == "right" and lefts:
                side = self.close(found, *lefts.pop(), piece)
            elif piece["size"]:
                side = "" if piece["null"] else piece["size"]
                lefts += [(len(found), bool(piece["null"]))] * (piece["size"] == "left")
            elif word in spelling.SPACES:
                gap = max(gap, spelling.SPACES[word], DOUBLED * bool(gap))
            elif word in spelling.ANNOTATIONS:
                place = self.option(place, end)[2]
                for _ in range(int(spelling.ANNOTATIONS[word])):
                    place = self.argument(place, end)[2]
                gap = WIDE if word == r"\hspace" else gap
            elif piece["overlay"] and not self.text.startswith("{", place):
                pass
            elif is_wrapper and not (found and found[-1].kind in "^_"):
                low, high, place = self.argument(place, end)
                new = self.tokens(low, high)
                if "brac" in word and (note := _SCRIPT.match(self.text, place, end)):
                    place = self.argument(note.end(), end)[2]
            elif whole := self.compound(
                piece, word, end, not found or gap > 0 or found[-1].kind in _SIGNS
            ):
                new, place = whole
            elif word in FONTS:
                low, high, place = self.argument(place, end, word in _SWITCHES)
                is_letter = word == r"\textbf" and _LETTER.fullmatch(self.text, low, high)
                is_script = found and found[-1].kind in "^_"
                is_formula = _TYPED[bool(is_script)].fullmatch(self.text, low, high)
                font = "upright" if is_formula and FONTS[word] == "text" else FONTS[word]
                new = self.styled("bold" if is_letter else font, low, high)
                rest = _SYLLABLE.match(self.text, place, end)  # as in \mathbb{V}ar
                if rest and (word := self.text[low:high].strip() + rest[2]) in spelling.FUNCTIONS:
                    new, place = [Token("word", word, low)], rest.end()
            elif word == r"\Re" and found and found[-1].kind == r"\in":
                new = [Token("word", "ℝ", start)]
            elif (joint := _JOINTS.get(word)) and (gap == WIDE or self.is_logic(piece, found)):
                new = [Token("text", joint, start)]
            elif word == r"\mid" and (is_barred or (found and found[-1].text in ("log", "ln"))):
                new, is_barred = [Token("|", "|", start)], not is_barred
            elif word in ("^", "_") and _ends_in_a_relation(found):  # a note, as in =^{(a)}
                low, high, place = self.argument(place, end)
                new = [Token(r"\overset", word, start), *self.braced(low, high), found.pop()]
            elif word == "=" and found and found[-1].kind == ":":
                found[-1] = found[-1]._replace(kind=":=", text=":=")
            elif piece["edge"]:
                environment = piece["environment"]
                if piece["edge"] == "begin" and re.search("^array|align.*at|IEEE", environment):
                    place = self.argument(place, end)[2]
                if environment not in spelling.ALIGNMENTS:
                    new = [Token(f"\\{piece['edge']}", environment, start)]
            elif piece["letters"]:
                new, place = self.letters(word, start)
            elif not (piece["space"] or word in spelling.LAYOUT or is_wrapper):
                new, side = [_simple(piece, side)], ""
            if new:
                found += [new[0]._replace(gap=max(gap, new[0].gap)), *new[1:]]
                gap = 0
        return found

    def compound(
        self, piece: re.Match[str], word: str, end: int, is_apart: bool
    ) -> tuple[list[Token], int] | None:
        """Return the tokens of ₂F₁, or of a sign with a note, and where the text goes on."""
        start, place = piece.span()
        if (series := _HYPERGEOMETRIC.match(self.text, start, end)) and (word != "_" or is_apart):
            return [Token("word", f"hyp{series[1]}f{series[2]}", start)], series.end()
        if word == r"\mathchoice":  # one formula in four sizes
            low, high, place = self.argument(place, end)
            for _ in range(3):
                place = self.argument(place, end)[2]
            return self.tokens(low, high), place
        if word in (r"\matrix", r"\pmatrix", r"\eqalign"):  # plain TeX
            low, high, place = self.argument(place, end)
            edges = [
                Token(edge, word[1:], start)
                for edge in (r"\begin", r"\end") * (word != r"\eqalign")
            ]
            return [*edges[:1], *self.tokens(low, high), *edges[1:]], place
        if word in (r"\set", r"\Set"):
            low, high, place = self.argument(place, end)
            inner = self.tokens(low, high)
            return [Token(r"\{", r"\{", low), *inner, Token(r"\}", r"\}", high)], place
        if word == r"\xrightarrow":
            *below, place = self.option(place, end)
            *above, place = self.argument(place, end)
            note = self.braced(*above if self.tokens(*above) else below)
            return [Token(r"\overset", word, start), *note, Token("->", "->", start)], place
        if word not in (r"\underset", r"\overset", r"\stackrel"):
            return None
        *span, place = self.argument(place, end)
        low, high, place = self.argument(place, end)
        note, marked = self.braced(*span), self.braced(low, high)
        if marked[-2].kind in ("word", r"\sum", r"\prod") and word == r"\underset":
            return [*marked[1:-1], Token("_", "_", start), *note], place
        is_remark = any(token.text == "×" or token.kind in ("text", "word") for token in note)
        if is_remark and marked[1].kind not in spelling.RELATIONS:
            return marked[1:-1], place
        return [Token(r"\overset", word, start), *note, *marked], place

    def is_logic(self, piece: re.Match[str], before: list[Token]) -> bool:
        """Say whether a sign is typed as logic, and stands between two relations in a bracket."""
        depth, is_related = 0, False
        for token in reversed(before) if piece[0].startswith(r"\l") else ():
            depth += (token.kind in BRACKETS.values()) - (token.kind in BRACKETS)
            is_related |= depth == 0 and token.kind in spelling.RELATIONS
            if depth < 0:
                return is_related and bool(_RELATED.match(self.text, piece.end()))
        return False

    def braced(self, low: int, high: int) -> list[Token]:
        return [Token("{", "{", low), *self.tokens(low, high), Token("}", "}", high)]

    def option(self, place: int, end: int) -> tuple[int, int, int]:
        """Return the span of an argument in square brackets, and where the text goes on."""
        found = _OPTION.match(self.text, place, end)
        assert found
        return (*found.span(1), found.end())

    def close(self, found: list[Token], opening: int, is_null: bool, piece: re.Match[str]) -> str:
        """Pair a \\right with its \\left, where one of them is invisible. Return its side."""
        after, kinds = self.text[piece.end() :][:20], [t.kind for t in found[opening : opening + 2]]
        if is_null and re.match(r"(\||\\r?vert)\s*[_^]", after):  # \left. f \right|_a
            found.insert(opening, Token("{", "{", piece.start()))
            found.append(Token("}", "}", piece.start()))
            return "bar"
        if not piece["null"]:
            return "middle" if is_null and after[:1] == "|" else "right"
        if kinds[:1] == [r"\lvert"]:  # p(x \left| y \right.)
            found[opening] = found[opening]._replace(kind=r"\mid")
        elif kinds == [r"\{", r"\begin"]:
            found[opening : opening + 2] = [found[opening + 1]._replace(text="cases")]
        elif kinds[:1] == [r"\{"] and _AFTER_ROWS.search(self.text, 0, piece.start()):
            found[opening] = Token(r"\begin", "cases", found[opening].start)
            found.append(Token(r"\end", "cases", piece.start()))
        return ""

    def argument(self, place: int, end: int, is_switch: bool = False) -> tuple[int, int, int]:
        """Return where a command's argument starts and ends, and where the text goes on."""
        while place < end and self.text[place].isspace():
            place += 1
        if is_switch:
            high = place - 1 + closing_brace("{" + self.text[place:end], 0)
            return place, high, high
        if self.text[place : place + 1] == "{":
            high = min(closing_brace(self.text, place), end)
            return place + 1, high, high + 1
        one = re.compile(r"\\[A-Za-z]+|.|").match(self.text, place, end)
        assert one
        high = self.argument(one.end(), end)[2] if one[0] in FONTS else one.end()
        return place, high, high

    def letters(self, run: str, start: int) -> tuple[list[Token], int]:
        is_script = self.text[max(start - 9, 0) : start].rstrip()[-1:] in ("^", "_")
        run = "ln" if re.fullmatch(r"ln\d+", run) else run
        is_function = run in spelling.FUNCTIONS and not set(run) <= set(self.names)
        is_function &= (
            len(run) > 2 or run == "ln" or bool(_ARGUMENT.match(self.text, start + len(run)))
        )
        if (
            len(run) > 1
            and not is_script
            and (run in self.names or is_function or self.is_word(run, start))
        ):
            return [Token("word", run, start)], start + len(run)
        return [Token("letter", run[0], start)], start + 1

    def is_word(self, run: str, start: int) -> bool:
        """Say whether letters in italics are a word such as MSE or Bias, and not a product."""
        is_compared = _COMPARED.match(self.text, start)
        is_script = self.text.endswith("_{", 0, start) and not is_compared
        if is_script or self.text[start - 1 : start].isalpha() or set(run) & set(self.names):
            return False
        if _NUMBERED.match(self.text, start):
            return not re.search(r"(\\[a-z]+\s*|\^\s*\{)$", self.text[:start][-20:])
        is_side = _DEFINED.match(self.text, start) and _OPENING.search(self.text[:start][-20:])
        products = (other for other in self.runs - {run} if not _WORD.match(other) or not other[3:])
        is_own = not set(run) & set("".join(products))
        is_alphabet = len(run) > 2 and "".join(sorted(run)) in string.ascii_letters
        is_spelled = is_own and re.search("[aeiouAEIOU]", run) and not is_alphabet
        is_applied = run.isupper() and self.text.startswith("(", start + len(run))
        if is_side and ((is_applied and (is_own or run[2:])) or (is_spelled and run[2:])):
            return True
        if not (is_compared or _WORD.match(self.text, start)):
            capitals = {c for other in self.runs - {run} if len(other) < 3 for c in other}
            capitals &= set(string.ascii_uppercase)
            is_product = capitals and set(run) & {*capitals, *"ABEPQUVXYZ"}
            return (
                bool(is_side)
                and len(run) == 2
                and run.isupper()
                and not (is_product or run in "ABCDEFGHIJKLMNOPQRS")
            )
        others = (
            other
            for other in self.runs - {run}
            if set(other) == set(run) or (len(other) < 3 and not _WORD.match(other))
        )
        factors = set(run) & set("".join(others))
        return not is_alphabet and (run in spelling.LAW_NAMES or 2 * len(factors) <= len(set(run)))

    def is_bold_word(self, word: str, start: int) -> bool:
        """Say whether the letters of one bold group are a word such as diag, and not ABx."""
        if not word.isalpha() or set(word) <= set(self.names):
            return False
        if len(word) < 3:
            return word in spelling.FUNCTIONS
        return not word[:2].isupper() or self.is_word(word, start)

    def peeled(self, font: str, low: int, high: int) -> tuple[str, int, int] | None:
        """Return the font and span within braces, a size or a second font that fill an argument."""
        lead = _COMMAND.match(self.text, low, high)
        assert lead
        command, start = lead[1], lead.end()
        if command == r"\boldmath":
            return "bold", start, high
        if command in spelling.LAYOUT or command == r"\hyperref":
            return font, self.option(start, high)[2] if command == r"\hyperref" else start, high
        inner = FONTS.get(command, "")
        is_alike = inner == "text" or (inner == "upright" and font == "text") or inner == font
        if not (is_alike or (not command and self.text[low:high].lstrip()[:1] == "{")):
            return None
        start, end, place = self.argument(start, high, command in _SWITCHES)
        return None if self.text[place:high].strip() else (font, start, end)

    def styled(self, font: str, low: int, high: int) -> list[Token]:
        """Return the tokens of a font command's argument."""
        content = self.text[low:high]
        word = re.sub(r"\\[,;:! ]|[\s~]|\\(?=_|arg\b|max\b|min\b)", "", content)
        if peeled := self.peeled(font, low, high):
            return self.styled(*peeled)
        if _HYPERGEOMETRIC.fullmatch(content):
            return self.tokens(low, high)
        if font == "upright" and word == "W" and re.match(r"\}?\s*_\{?(0|-1|k)", self.text[high:]):
            return [Token("word", "LambertW", low)]
        is_moment = (
            word in ("E", "P") and word not in self.names and _MEAN_OF.match(self.text, high)
        )
        if font == "text" and (inline := re.search(r"\$([^$]*)\$", content)):
            start, end = (low + place for place in inline.span())
            formula = self.tokens(start + 1, end - 1)
            return [*self.styled(font, low, start), *formula, *self.styled(font, end, high)]
        if (
            font == "text"
            and re.fullmatch(r"\s*,\s*[A-Za-z]+", content)
            and self.text[high + 1 : high + 2] in ("(", "[")
        ):
            return [Token(",", ",", low), Token("word", word[1:], low)]
        if font in ("upright", "text"):
            is_name = re.fullmatch(r"[^\W\d_]\w*(-[A-Za-z]{2,}|\.[a-z]{3,})?", word) and not (
                PROSE.fullmatch(word) or (font == "text" and " " in content.strip())
            )
            is_apart = font == "text" and word.islower() and len(word) > 4 and content[-1] == " "
            if is_name and not is_apart:
                return [Token("word", word, low)]
            if font == "text" or PROSE.fullmatch(word) or re.fullmatch(r"[a-z.]+", word):
                return [Token("text", " ".join(_TEXT.findall(content)), low, WIDE)] if word else []
            if stem := re.match(r"\s*([A-Za-z]{2,}|[A-Z](?=\($))\s*(?=[(^_,])", content):
                start = low + stem.end()
                if content[stem.end()] != ",":
                    return [Token("word", stem[1], low), *self.tokens(start, high)]
                rest = self.styled(font, start + 1, high)
                return [Token("word", stem[1], low), Token(",", ",", start), *rest]
        elif font != "bold" and word.isalnum():
            return [Token("word", "".join(_in_font(font, letter) for letter in word), low)]
        elif font == "bold" and (is_moment or self.is_bold_word(word, low)):
            return [Token("word", {"E": "𝔼"}.get(word, word + BOLD * (word == "P")), low)]
        inner = self.tokens(low, high)
        if font == "bold":
            scripts = {
                k
                for place, token in enumerate(inner[:-1])
                if token.kind in "^_"
                for k in range(place, place + 1 + _length(inner[place + 1 :]))
            }
            inner = [
                token._replace(kind="letter", text=token.text.rstrip(BOLD) + BOLD)
                if (token.kind == "letter" or word == "1") and place not in scripts
                else token
                for place, token in enumerate(inner)
            ]
        if len(inner) == 1 or all(token.kind == "letter" for token in inner):
            return inner
        return [Token("{", "{", low), *inner, Token("}", "}", high)]


def _ends_in_a_relation(tokens: list[Token]) -> bool:
    return len(tokens) > 1 and tokens[-1].kind in spelling.RELATIONS and tokens[-2].kind not in "^_"


def _length(tokens: list[Token]) -> int:
    """Return the number of tokens of the first argument among some."""
    return next((place for place, _ in outermost(tokens) if place), len(tokens))


def _simple(piece: re.Match[str], side: str) -> Token:
    """Return a token that is one piece of text. `side` is the size command before it."""
    word, start = piece[0], piece.start()
    if piece["number"]:
        return Token(
            "number", re.sub(r"[^\d.]", "", re.sub(r"\{,\}(?!\d{3}(?!\d))", ".", word)), start
        )
    if piece["quoted"] or piece["dotted"]:
        return Token("word", piece["quoted"] or word, start)
    if word == r"\doteq" and re.match(r"[\s&-]*\d*\.\d", piece.string[piece.end() :]):
        word = "≈"
    word = r"\\" if word.startswith(r"\\") else spelling.SYNONYMS.get(word, word)
    if word in spelling.MACROS or (piece["command"] and word[1:] in spelling.OPERATORS):
        return Token("word", spelling.MACROS.get(word, word[1:]), start)
    if word.isalpha() or word[1:] in GREEK:
        return Token("letter", GREEK.get(word[1:], word), start)
    if side in ("left", "right") and word in _SIDED_BARS:
        word = f"\\{side[0]}{_SIDED_BARS[word]}"
    elif side == "bar":
        word = "|"
    elif side[-1:] in ("e", "m") and word == "|":
        word = r"\mid"
    return Token(word, "×" if piece[0] in (r"\times", "×") else word, start)


def _in_font(font: str, letter: str) -> str:
    if not letter.isascii():
        return letter
    name = unicodedata.name(letter).replace("LATIN ", "").replace("LETTER ", "")
    # Some letters had their code points before the mathematical alphabets did.
    for prefix in (f"MATHEMATICAL {font}", font.replace("FRAKTUR", "BLACK-LETTER")):
        try:
            return unicodedata.lookup(f"{prefix} {name}")
        except KeyError:
            continue
    return letter

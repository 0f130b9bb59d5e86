"""Read a paper's files into one text, with its macros expanded and the place of each character.

The files are data: nothing in them runs, `\\input` stays within the paper's folder, and the
expansion of macros has limits.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer

from symgeom.algebra.latex.spelling import ACCENTS, ANNOTATIONS, DISPLAYS, FONTS, LAYOUT
from symgeom.documents.macros import Macro, definitions
from symgeom.documents.packages import KERNEL, PACKAGES
from symgeom.documents.stream import Place, Stream, Token, joined, tokens
from symgeom.errors import InputError

MAX_BYTES = 20_000_000
MAX_EXPANSION = 50_000  # characters that one use of a macro may produce
MAX_TOTAL = 20_000_000
MAX_FILES = 2000
PAST_THE_LIMIT = f"expands past the limit of {MAX_EXPANSION:,} characters"

#: Marks in the expanded text. A directive or a fault runs from its mark to `END`.
DIRECTIVE, FAULT, END = "\x01", "\x02", "\x03"
#: The environments that begin anew, as a section does.
UNITS = "theorem|thm|lemma|lem|proposition|prop|corollary|cor|example|exercise|problem|remark"

_MAX_DEPTH = 50  # of conditionals and the like within each other's operands
_BUILT_IN = Place("latex.sty", 1)
_MARKDOWN = (".md", ".markdown", ".qmd", ".rmd", ".mdx")
_HIDDEN_IN_TEX = re.compile(
    r"""\\begin\{([Vv]erbatim|lstlisting|minted|comment|tikzpicture|filecontents|S(?:in|out)put
        |Code(?:Input|Output)?|alltt)\*?\}.*?(?:\\end\{\1\*?\}|\Z)
    |\\verb\*?([^\sA-Za-z])[^\n]*?\2|^<<[^\n]*>>=.*?^@|^\\endinput\b.*|\\url\{[^}\n]*\}
    |(?P<kept>\\Sexpr\{[^}\n]*\}|\\.)|%+[ \t]*symgeom:(?P<directive>[^\n]*)|%[^\n]*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_HIDDEN_IN_MARKDOWN = re.compile(
    r"""\A---[ \t]*\n.*?\n---[ \t]*\n|<!--\s*symgeom:(?P<directive>.*?)-->|<!--.*?(?:-->|\Z)
    |^[ \t>]*(?P<fence>```+|~~~+)(?P<language>[^\n`]*)\n(?P<code>.*?)(?:^[ \t>]*(?P=fence)|\Z)
    |(?P<kept>\\.)|\$`(?P<inline>[^`\n]*)`\$|(?P<ticks>`+)[^\n]*?(?P=ticks)|(?<=\])\([^()\s]*/[^()\s]*\)
    |^[ \t]*>(?=[ \n])""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# TeX takes the argument of these before it expands a macro, so that argument needs braces.
_BRACED = dict.fromkeys((r"\frac", r"\dfrac", r"\tfrac", r"\binom"), 2) | dict.fromkeys(ACCENTS, 1)
# A new definition of these changes only their look.
_STRUCTURE = re.compile(
    rf"\\(\\|begin|end|item|par|maketitle|chapter|(sub)*section|(begin|end)\{{({UNITS}|document|"
    rf"{'|'.join(DISPLAYS)})\*?\}})"
)
_INPUTS = (r"\input", r"\include", r"\subfile", r"\usepackage", r"\RequirePackage")
_FIGURES = (".pgf", ".tikz", ".pdf_tex", ".pdf_t", ".pstex_t", ".bbl")
_TESTS = (r"\iftrue", r"\iffalse", r"\if", r"\ifx", r"\ifsame", r"\ifdefined")


def expanded(path: Path) -> tuple[str, list[Place]]:
    """Return the text of a paper, and the place of each of its characters."""
    pieces: list[str] = []
    places = []
    for token in _Expander(path).run():
        text = token.text + " " * bool(re.fullmatch(r"\\[A-Za-z]+", token.text))
        text = " $" if pieces[-1:] == [text] == ["$"] else text  # an empty formula is no $$
        pieces.append(text)
        places += [token.place] * len(text)
    return "".join(pieces), places


def is_markdown(path: Path) -> bool:
    """Say whether a file is read as Markdown, and not as LaTeX."""
    return path.suffix.lower() in _MARKDOWN


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes. Check it in parts.")
    # A sample of one character turns off the guess at the language, which misreads valid UTF-8.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=1e9,
        cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"],
    ).best()
    if match is None or "\0" in str(match) or data.startswith(b"%PDF"):
        raise InputError(f"{path} is not text. Give the .tex or Markdown source, in UTF-8.")
    return re.sub("[\x01-\x03]", " ", re.sub("\r\n?", "\n", str(match)))


def _visible(match: re.Match[str]) -> str:
    """Return what stays of a comment or of code: any directive or mathematics, and its lines."""
    found, lines = match.groupdict(), "\n" * match[0].count("\n")
    if found["directive"]:
        return f"{DIRECTIVE}{' '.join(found['directive'].split())}{END}{lines}"
    if (found.get("language") or "").strip("{} ") == "math":
        return "$$\n" + re.sub(r"(?m)^:\w+:.*", "", found["code"]) + "$$"
    return f"${found['inline']}$" if found.get("inline") else found["kept"] or lines


class _Expander(Stream):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.folder = path, path.resolve().parent
        self.macros: dict[str, Macro] = {}
        self.outer: list[dict[str, Macro]] = [{}]  # what each open environment has redefined
        # Each with the height of the stack under it, and the folder in which its inputs are sought.
        self.open_files: list[tuple[Path, int, Path]] = []
        self.spent = self.files = 0
        self.push_file(path, str(path), self.folder)
        self.push(list(tokens(KERNEL, _BUILT_IN)))

    def push_file(self, path: Path, shown: str, base: Path) -> None:
        hidden = _HIDDEN_IN_MARKDOWN if is_markdown(path) else _HIDDEN_IN_TEX
        text = hidden.sub(_visible, _text_of(path))
        self.open_files.append((path.resolve(), len(self.stack), base))
        self.files += 1
        self.push(list(tokens(text + "\n", Place(shown, 1))))

    def push(self, found: list[Token]) -> None:
        self.total += sum(len(token.text) for token in found)
        if self.total > MAX_TOTAL or self.files > MAX_FILES:
            raise InputError(
                f"{self.path} expands past the limit of {MAX_TOTAL:,} characters or {MAX_FILES:,} "
                "files. Look for a macro or an \\input that repeats itself."
            )
        self.stack += reversed(found)

    def run(self) -> Iterator[Token]:
        """Yield the tokens that are printed. A package prints nothing, and only defines."""
        documents = 0  # a part of a paper may be a document too
        while self.stack:
            self.spent = self.spent if self.stack[-1].is_expanded else 0
            if self.stack[-1].text[0] == "\\" and self.expand():
                continue
            token = self.stack.pop()
            if token.text in (r"\begin", r"\end"):
                name = self.argument()
                key = f"{token.text}{{{joined(name)}}}"
                documents += (key == r"\begin{document}") - (key == r"\end{document}")
                if key == r"\end{document}" and documents <= 0:
                    return
                if token.text == r"\begin":
                    self.outer.append({})
                elif len(self.outer) > 1:
                    self.macros |= self.outer.pop()
                if key in self.macros:
                    self.push([token._replace(text=key)])
                    continue
                self.push(_group(name, token))
            elif token.text in _INPUTS:
                yield from self.include(token)
                continue
            elif token.text[0] == "\\" and self.define(token):
                continue
            elif token.text in _BRACED and self.peek() not in ("}", r"\ensuremath", *FONTS):
                arguments = [self.argument() for _ in range(_BRACED[token.text])]
                self.push([part for argument in arguments for part in _group(argument, token)])
            if not token.place.file.endswith(".sty") or token.text[0] == DIRECTIVE:
                yield token

    def expand(self, depth: int = 0) -> bool:
        """Replace the next token by what it stands for, if it is a macro or a conditional."""
        if not self.peek() or depth > _MAX_DEPTH:
            return False
        token = self.stack.pop()
        if token.text in self.macros and not token.is_primitive:
            applied = self.macros[token.text].applied(self, token.place)
            found = list(islice(applied, len(self.stack) + MAX_EXPANSION))  # more is past the limit
        elif token.text in _TESTS:
            holds = self.test(token.text, depth + 1)
            branches = self.branches()
            found = branches[not holds] if branches else [token._replace(text=r"\ifUnclosed")]
            if joined(found[-2:-1]) == r"\expandafter":  # it was to reach past the \fi
                del found[-2]
        elif token.text == r"\expandafter":
            found = self.take()
            self.expand(depth + 1)
        elif token.text == r"\csname":
            name = "\\"
            while (part := self.printed(depth + 1)) not in ("", r"\endcsname"):
                name += part
                if part[0] == "\\":
                    break
            found = [token._replace(text=name, is_expanded=True)]
        elif token.text == r"\@ifnextchar":
            sign, present, absent = self.word(), self.argument(), self.argument()
            found = present if self.peek() == sign else absent
        else:
            self.stack.append(token)
            return False
        self.spent += 1 + sum(len(part.text) for part in found if part.is_expanded)
        if self.spent > MAX_EXPANSION:
            while self.stack and self.stack[-1].is_expanded:
                self.stack.pop()
            found = [_fault(token, f"{token.text} {PAST_THE_LIMIT}")]
            if (macro := self.macros.get(token.text)) and token.text in (
                t.text for t in macro.body
            ):
                self.macros[token.text] = macro._replace(body=found)  # its next use fails at once
        self.push(found)
        return True

    def printed(self, depth: int) -> str:
        """Take the next character or command that cannot be expanded."""
        while self.expand(depth):
            pass
        return joined(self.take())

    def test(self, conditional: str, depth: int) -> bool:
        """Take the operands of a conditional, and say whether it holds."""
        if conditional == r"\if":
            return self.printed(depth) == self.printed(depth)
        if conditional == r"\ifsame":
            return self.word() == self.word()
        if conditional == r"\ifdefined":
            return self.word() in self.macros
        if conditional != r"\ifx":
            return conditional == r"\iftrue"
        first, second = joined(self.take()), joined(self.take())
        if first[:1] == "\\" and second in (r"\undefined", r"\@undefined", r"\relax"):
            return first not in self.macros
        meanings = (joined(self.macros[x].body) if x in self.macros else x for x in (first, second))
        return len(set(meanings)) == 1

    def define(self, token: Token) -> bool:
        """Take a definition, if the command makes one."""
        if token.text == r"\newif":
            name = self.word()
            switches = (rf"\def\{name[3:]}{to}{{\let{name}\if{to}}}" for to in ("true", "false"))
            self.push(list(tokens("".join(switches) + rf"\let{name}\iffalse", token.place)))
            return True
        found = definitions(token.text, self, self.macros)
        for name, macro in (found or {}).items():
            # \let\old\frac \renewcommand{\frac}{... \old ...} only restyles a command.
            used = (
                self.macros[t.text].body[:1]
                for t in macro.body
                if t.text in self.macros and not t.is_primitive
            )
            is_restyled = any(t.is_primitive and t.text == name for body in used for t in body)
            is_fixed = name in LAYOUT | ANNOTATIONS.keys() or _STRUCTURE.fullmatch(name)
            if name[:1] == "\\" and not (is_restyled or is_fixed):
                if name in self.macros and token.text not in (r"\gdef", r"\xdef"):
                    self.outer[-1].setdefault(name, self.macros[name])
                self.macros[name] = macro
        return found is not None

    def include(self, token: Token) -> Iterator[Token]:
        is_package = token.text.endswith("ackage")
        self.option()
        names = self.path_given().replace('"', "")
        self.open_files = [entry for entry in self.open_files if entry[1] <= len(self.stack)]
        current, _, base = self.open_files[-1]
        folders = base, self.folder, current.parent
        for name in map(str.strip, reversed(names.split(",") if is_package else [names])):
            if name.endswith(_FIGURES):
                continue
            choices = [f"{name}.sty"] if is_package else [f"{name}.tex", name]
            try:
                paths = [(folder / choice).resolve() for folder in folders for choice in choices]
                inside = [path for path in paths if path.is_relative_to(self.folder)]
                path = next((path for path in inside if path.is_file()), None)
            except (OSError, ValueError, RuntimeError):
                paths, inside, path = [], [], None
            if is_package and name in PACKAGES:
                self.push(list(tokens(PACKAGES[name], _BUILT_IN)))
            elif path and all(path != entry[0] for entry in self.open_files):
                shown = str(self.path.parent / path.relative_to(self.folder))
                self.push_file(path, shown, path.parent if token.text == r"\subfile" else base)
            elif not (is_package or token.place.file.endswith(".sty")):
                cause = "lies outside the paper's folder" if inside != paths else "was not found"
                yield _fault(
                    token, f"{name} {'includes itself' if path else cause}, and is not read"
                )

    def path_given(self) -> str:
        r"""Take the name after \input, in braces or up to the end of its line."""
        if self.peek() != "{":
            found = []
            while self.stack and self.stack[-1].text[0] not in "\\\n}":
                found.append(self.stack.pop())
            return joined(found)
        parts = ((part, self.macros.get(part.text)) for part in self.argument())
        return joined(t for part, macro in parts for t in (macro.body if macro else [part]))


def _group(found: list[Token], token: Token) -> list[Token]:
    return [token._replace(text="{"), *found, token._replace(text="}")]


def _fault(token: Token, message: str) -> Token:
    return Token(FAULT + re.sub("[\x01-\x03$]", "", message) + END, token.place)

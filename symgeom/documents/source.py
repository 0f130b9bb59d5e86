"""Read a paper's files into one text, with its macros expanded and the place of each character.

The files are data: nothing in them runs, `\\input` stays within the paper's folder, and the
expansion of macros has limits.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from symgeom.algebra.latex.spelling import ACCENTS
from symgeom.errors import InputError

MAX_BYTES = 20_000_000
MAX_EXPANSION = 50_000  # characters that one use of a macro may produce
MAX_TOTAL = 20_000_000
MAX_FILES = 2000

#: Marks in the expanded text. A directive or a fault runs from its mark to `END`.
DIRECTIVE, FAULT, END = "\x01", "\x02", "\x03"

_MARKDOWN = (".md", ".markdown", ".qmd", ".rmd", ".mdx")
_TOKEN = re.compile(r"\x01[^\x03]*\x03|\\[A-Za-z@]+|\\.|#\d|[^\x01\\#{}\[\]\n]{1,200}|.", re.DOTALL)
_HIDDEN_IN_TEX = re.compile(
    r"""\\begin\{(verbatim|Verbatim|lstlisting|minted|comment|tikzpicture|filecontents)\*?\}
    .*?(?:\\end\{\1\*?\}|\Z)|\\verb\*?([^\sA-Za-z])[^\n]*?\2|\\iffalse\b.*?(?:\\fi\b|\\else\b|\Z)
    |\\url\{[^}\n]*\}|(?P<kept>\\.)|%+[ \t]*symgeom:(?P<directive>[^\n]*)|%[^\n]*""",
    re.VERBOSE | re.DOTALL,
)
_HIDDEN_IN_MARKDOWN = re.compile(
    r"""\A---\n.*?\n---\n|<!--\s*symgeom:(?P<directive>.*?)-->|<!--.*?(?:-->|\Z)
    |^[ \t>]*(?P<fence>```+|~~~+)(?P<language>[^\n`]*)\n(?P<code>.*?)(?:^[ \t>]*(?P=fence)|\Z)
    |(?P<kept>\\.)|\$`(?P<inline>[^`\n]*)`\$|(?P<ticks>`+)[^\n]*?(?P=ticks)|(?<=\])\([^()\s]*/[^()\s]*\)
    |^[ \t]*>(?=[ \n])""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_NEW = ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand")
_UNREAD = ("newcommandx", "renewcommandx", "NewDocumentCommand", "DeclareDocumentCommand")
# TeX takes the argument of these before it expands a macro, so that argument needs braces.
_BRACED = dict.fromkeys((r"\frac", r"\dfrac", r"\tfrac", r"\binom"), 2) | dict.fromkeys(ACCENTS, 1)


class Place(NamedTuple):
    """A file, as named from the folder in which the check runs, and a line counted from 1."""

    file: str
    line: int


class _Token(NamedTuple):
    text: str
    place: Place
    is_expanded: bool = False


class _Macro(NamedTuple):
    arity: int
    body: list[_Token]
    default: list[_Token] | None = None


def expanded(path: Path) -> tuple[str, list[Place]]:
    """Return the text of a paper, and the place of each of its characters."""
    pieces, places = [], []
    for token in _Expander(path).run():
        text = token.text + " " * bool(re.fullmatch(r"\\[A-Za-z]+", token.text))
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
        data, steps=1, chunk_size=1, threshold=1e9, cp_isolation=["utf_8", "utf_16", "cp1252"]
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


def _tokens(text: str, place: Place) -> Iterator[_Token]:
    for piece in _TOKEN.findall(text):
        yield _Token(piece, place)
        if "\n" in piece:
            place = place._replace(line=place.line + 1)


class _Expander:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.resolve().parent
        self.macros: dict[str, _Macro] = {}
        self.stack: list[_Token] = []
        self.open_files: list[tuple[Path, int]] = []  # each with the height of the stack under it
        self.spent = self.total = self.files = 0
        self.push_file(path, str(path))

    def push_file(self, path: Path, shown: str) -> None:
        hidden = _HIDDEN_IN_MARKDOWN if is_markdown(path) else _HIDDEN_IN_TEX
        text = hidden.sub(_visible, _text_of(path))
        self.open_files.append((path.resolve(), len(self.stack)))
        self.files += 1
        self.push(list(_tokens(text + "\n", Place(shown, 1))))

    def push(self, tokens: list[_Token]) -> None:
        self.total += sum(len(token.text) for token in tokens)
        if self.total > MAX_TOTAL or self.files > MAX_FILES:
            raise InputError(
                f"{self.path} expands past the limit of {MAX_TOTAL:,} characters or {MAX_FILES:,} "
                "files. Look for a macro or an \\input that repeats itself."
            )
        self.stack += reversed(tokens)

    def run(self) -> Iterator[_Token]:
        while self.stack:
            token = self.stack.pop()
            name = token.text[1:] if token.text[0] == "\\" else ""
            self.spent *= token.is_expanded
            if name in ("begin", "end") and (environment := self.environment_name()):
                if (name, environment) == ("end", "document"):
                    return
                if (key := f"\\{name}{{{environment}}}") in self.macros:
                    self.argument()
                    token = token._replace(text=key)
            if token.text in self.macros:
                yield from self.expand(token, self.macros[token.text])
            elif name in ("input", "include", "subfile", "usepackage", "RequirePackage"):
                yield from self.include(token)
            elif not (name and self.define(name, token)):
                if token.text in _BRACED and self.peek() not in ("}", r"\ensuremath"):
                    arguments = [self.argument() for _ in range(_BRACED[token.text])]
                    opening, closing = (token._replace(text=brace) for brace in "{}")
                    for argument in reversed(arguments):
                        self.stack += reversed([opening, *argument, closing])
                yield token

    def environment_name(self) -> str:
        return self.stack[-2].text if [t.text for t in self.stack[-3:][::2]] == ["}", "{"] else ""

    def peek(self) -> str:
        """Skip spaces, and return the next character or command."""
        while self.stack and self.stack[-1].text[0] != "\\":
            token = self.stack.pop()
            text = token.text.lstrip()
            if text[1:] and text[0] not in (DIRECTIVE, "#"):
                self.stack += token._replace(text=text[1:]), token._replace(text=text[0])
            elif text:
                self.stack.append(token._replace(text=text))
            if text:
                break
        return self.stack[-1].text if self.stack else ""

    def argument(self, brackets: str = "{}") -> list[_Token]:
        if self.peek() != brackets[0]:
            return [self.stack.pop()] if self.peek() not in ("", "}") else []
        found, depth = [self.stack.pop()], int(brackets == "{}")
        while self.stack:
            found.append(token := self.stack.pop())
            depth += (token.text == "{") - (token.text == "}")
            if token.text == brackets[1] and depth <= 0:
                break
        return found[1:-1]

    def option(self) -> list[_Token] | None:
        return self.argument("[]") if self.peek() == "[" else None

    def word(self, brackets: str = "{}") -> str:
        return "".join(token.text for token in self.argument(brackets)).strip()

    def expand(self, token: _Token, macro: _Macro) -> Iterator[_Token]:
        arguments = []
        if macro.default is not None:
            if self.peek() == "*":
                self.stack.pop()
            arguments.append(macro.default if (given := self.option()) is None else given)
        arguments += [self.argument() for _ in range(macro.arity - len(arguments))]
        values = {f"#{k}": argument for k, argument in enumerate(arguments, 1)}
        body = [
            _Token(part.text, part.place if own.text in values else token.place, True)
            for own in macro.body
            for part in values.get(own.text, [own])
        ]
        self.spent += 1 + sum(len(part.text) for part in body)
        if self.spent <= MAX_EXPANSION:
            self.push(body)
            return
        while self.stack and self.stack[-1].is_expanded:
            self.stack.pop()
        yield _fault(token, f"{token.text} expands past the limit of {MAX_EXPANSION:,} characters")

    def define(self, command: str, token: _Token) -> bool:
        """Take a definition, if the command makes one."""
        is_environment = command in ("newenvironment", "renewenvironment")
        others = ("def", "gdef", "let", "DeclareMathOperator", "DeclarePairedDelimiter")
        if command in _UNREAD:  # its name must not take a meaning that it has elsewhere
            name = self.word()
            self.macros[name] = _Macro(0, list(_tokens(f"{name}Macro", token.place)))
            while self.option() is not None:
                pass
            for _ in range(1 + ("Document" in command)):
                self.argument()
            return True
        if not (command in (*_NEW, *others) or is_environment):
            return False
        if self.peek() == "*":
            self.stack.pop()
        name = self.word()

        def around(template: str, *parts: list[_Token]) -> list[_Token]:
            pieces = _tokens(template, token.place)
            return [
                t
                for p in pieces
                for t in (parts[0] if p.text == "#8" else parts[-1] if p.text == "#9" else [p])
            ]

        if command == "let":
            if self.peek() == "=":
                self.stack.pop()
            meaning = self.argument()
            macro = self.macros.get("".join(t.text for t in meaning), _Macro(0, meaning))
        elif command == "DeclareMathOperator":
            macro = _Macro(0, around(r"\operatorname{#8}", self.argument()))
        elif command == "DeclarePairedDelimiter":
            macro = _Macro(2, around(r"\left#8#2\right#9", self.argument(), self.argument()), [])
        elif command.endswith("def"):
            pattern = []
            while self.peek() not in ("{", ""):
                pattern.append(self.stack.pop().text)
            macro = _Macro(len(pattern), self.argument())
            if any(part[0] != "#" for part in pattern):
                return True  # one with delimited arguments stays unknown
        else:
            arity = self.word("[]") if self.peek() == "[" else "0"
            default = self.option()
            macro = _Macro(
                int(arity) if re.fullmatch(r"\d", arity) else 0, self.argument(), default
            )
        if is_environment:
            self.macros[f"\\begin{{{name}}}"] = macro
            self.macros[f"\\end{{{name}}}"] = _Macro(0, self.argument())
        elif name[:1] == "\\" and not (command == "providecommand" and name in self.macros):
            # \let\old\frac \renewcommand{\frac}{... \old ...} only restyles a command.
            aliases = {k for k, m in self.macros.items() if [t.text for t in m.body] == [name]}
            if not any(part.text in aliases for part in macro.body):
                self.macros[name] = macro
        return True

    def include(self, token: _Token) -> Iterator[_Token]:
        is_package = token.text.endswith(("usepackage", "Package"))
        self.option()
        if self.peek() == "{":
            names = self.word()
        else:
            names = ""
            while self.stack and self.stack[-1].text[0] not in "\\\n}":
                names += self.stack.pop().text
        self.open_files = [(path, low) for path, low in self.open_files if low <= len(self.stack)]
        for name in map(str.strip, reversed(names.split(",") if is_package else [names])):
            choices = [f"{name}.sty"] if is_package else [f"{name}.tex", name]
            try:
                paths = [(self.folder / choice).resolve() for choice in choices]
                inside = [path for path in paths if path.is_relative_to(self.folder)]
                path = next((path for path in inside if path.is_file()), None)
            except (OSError, ValueError, RuntimeError):
                paths, inside, path = [], [], None
            if path and path not in dict(self.open_files):
                self.push_file(path, str(self.path.parent / path.relative_to(self.folder)))
            elif not is_package:
                cause = "lies outside the paper's folder" if inside != paths else "was not found"
                yield _fault(
                    token, f"{name} {'includes itself' if path else cause}, and is not read"
                )


def _fault(token: _Token, message: str) -> _Token:
    return _Token(FAULT + re.sub("[\x01-\x03$]", "", message) + END, token.place)

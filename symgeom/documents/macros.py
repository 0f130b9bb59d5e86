"""Read the definition of a macro, in any of the usual notations, and the arguments of its uses."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symgeom.documents.stream import Place, Stream, Token, joined, tokens

_NOWHERE = Place("", 0)
_LONG = 200  # tokens of an argument that is a passage of the paper, and no work of the macro


def _typed(text: str) -> list[Token]:
    return list(tokens(text, _NOWHERE))


class Parameter(NamedTuple):
    """How an argument is written. One with an `opening` may be left out, for its `default`."""

    opening: str = ""
    closing: str = ""
    default: Sequence[Token] = _typed(r"\NoValue")
    is_flag: bool = False  # the opening is all of it, as a star is

    def read(self, stream: Stream) -> Sequence[Token]:
        if self.is_flag:
            return _typed(r"\BooleanTrue" if stream.skip(self.opening) else r"\BooleanFalse")
        if self.opening and stream.peek() != self.opening:
            return self.default
        if self.opening not in ("", "{"):
            stream.take()
        return stream.until(self.closing, self.opening) if self.closing else stream.argument()


_STAR, _OPTION = Parameter("*", is_flag=True), Parameter("[", "]")


class Macro(NamedTuple):
    """A body, and its parameters in the order of use. Those that it names are #1, #2 and so on."""

    body: list[Token]
    parameters: Sequence[Parameter] = ()
    unnamed: Sequence[Parameter] = ()  # these come first

    def applied(self, stream: Stream, place: Place) -> Iterator[Token]:
        """Take the arguments of one use, and yield what it stands for."""
        for parameter in self.unnamed:
            parameter.read(stream)
        values = {f"#{k}": p.read(stream) for k, p in enumerate(self.parameters, 1)}
        passages = {number for number, value in values.items() if len(value) > _LONG}
        for own in self.body:
            if own.text not in values:
                yield Token(own.text[own.text.startswith("##") :], place, True, own.is_primitive)
            elif own.text in passages:
                passages.remove(own.text)  # a second copy counts towards the limit
                yield from values[own.text]
            else:
                is_given = not any(values[own.text] is p.default for p in self.parameters)
                for t in values[own.text]:
                    yield Token(t.text, t.place if is_given else place, True, t.is_primitive)


def _latex(stream: Stream) -> list[Parameter]:
    r"""Read the [2][default] of \newcommand."""
    count, default = joined(stream.option() or ()), stream.option()
    found = [Parameter()] * (int(count) if re.fullmatch(r"\d", count) else 0)
    return found if default is None else [_OPTION._replace(default=default), *found[1:]]


def _xargs(stream: Stream) -> list[Parameter]:
    r"""Read the [2][1=a, 2=b] of \newcommandx."""
    found = _latex(stream)
    if not (found and found[0].opening):
        return found
    keys = Stream([*found[0].default, *_typed(",")])
    found[0] = Parameter()
    while entry := keys.until(","):
        key = Stream(entry)
        if (number := joined(key.until("="))).isdigit() and 0 < int(number) <= len(found):
            found[int(number) - 1] = _OPTION._replace(default=key.stack[::-1])
    return found


def _xparse(stream: Stream) -> Iterator[Parameter]:
    r"""Read the {s O{default} m} of \NewDocumentCommand."""
    letters = Stream(stream.argument())
    while letter := letters.word():
        if letter in "eE":
            yield from map(Parameter, letters.word().replace(" ", ""))
        elif letter in "st":
            yield _STAR if letter == "s" else _STAR._replace(opening=letters.word())
        elif letter in "oOgGdDrR":
            found = {"o": _OPTION, "g": Parameter("{")}.get(letter.lower())
            found = found or Parameter(letters.word(), letters.word())
            yield found._replace(default=letters.argument()) if letter.isupper() else found
        elif letter in "mv":
            yield Parameter()


def _tex(stream: Stream) -> tuple[list[Parameter], list[Parameter]]:
    r"""Read the (#1,#2) of \def. Return the parameters, and the signs before them."""
    found: list[Parameter] = []
    leading: list[Parameter] = []
    while stream.peek() not in ("{", "}", ""):
        text = joined(stream.take())
        if text[0] == "#":
            found.append(Parameter())
        elif found:
            found[-1] = Parameter(closing=text)
        else:
            leading.append(_STAR._replace(opening=text))
    return found, leading


_DEFINERS = re.compile(
    r"""\\(?:(?P<tex>[gex]?def)|(?P<let>let)|(?P<paired>DeclarePairedDelimiter(?P<x>X)?)
    |(?:(?:re)?new|provide|DeclareRobust)(?:[cC]ommand(?P<xargs>x)?|environment|robustcmd)
    |(?P<xparse>(?:New|Renew|Provide|Declare)(?:Expandable)?Document(?:Command|Environment)))""",
    re.VERBOSE,
)


def definitions(command: str, stream: Stream, known: dict[str, Macro]) -> dict[str, Macro] | None:
    """Take the definition that a command opens. Return None if it is another command."""
    if not (form := _DEFINERS.fullmatch(command)):
        return None
    stream.skip("*")
    name = stream.word()
    if form["let"]:
        stream.skip("=")
        meaning = [token._replace(is_primitive=True) for token in stream.take()]
        return {name: known.get(joined(meaning), Macro(meaning))}
    if form["tex"]:
        parameters, leading = _tex(stream)
        return {name: Macro(stream.argument(), parameters, leading)}
    if form["paired"]:
        parameters = _latex(stream) if form["x"] else [Parameter()]
        left, right = stream.argument(), stream.argument()
        inner = stream.argument() if form["x"] else _typed("#1")
        body = [*_typed(r"\left"), *left, *inner, *_typed(r"\right"), *right]
        return {name: Macro(body, parameters, (_STAR, _OPTION))}
    reader = _xparse if form["xparse"] else _xargs if form["xargs"] else _latex
    parameters = list(reader(stream))
    macro = Macro(stream.argument(), parameters)
    if command.endswith("nvironment"):
        return {f"\\begin{{{name}}}": macro, f"\\end{{{name}}}": Macro(stream.argument())}
    return {} if "rovide" in command and name in known else {name: macro}

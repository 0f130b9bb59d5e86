"""Go through a paper in order, remember what it says, and put a question for each step."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from symgeom.algebra.latex.arrays import used_as_arrays
from symgeom.algebra.latex.clauses import clauses
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.tree import Node
from symgeom.algebra.latex.usage import Usage
from symgeom.documents import directives
from symgeom.documents.chains import UNREAD, Chain, Link, cause, chains, survey
from symgeom.documents.cues import cues, trailing_clause
from symgeom.documents.doubts import Context
from symgeom.documents.memory import Memory
from symgeom.documents.passages import Passage, inline_formulas, passages
from symgeom.documents.prose import inline_facts, read_prose, remember
from symgeom.documents.quantities import names, stem
from symgeom.documents.questions import Question, questions_of
from symgeom.errors import InputError

_FAULTS = (InputError, RecursionError)  # these cost one passage, and not the whole paper
_NOTHING = Passage("prose", "", [])


def questions(path: Path) -> Iterator[Question]:
    """Yield each question as soon as its display is read."""
    return _Paper(list(passages(path))).questions()


class _Paper:
    def __init__(self, parts: list[Passage]) -> None:
        self.parts, self.memory, self.usage = parts, Memory(), Usage()
        self.last_side = Node(UNREAD, "the left side is missing")
        for part in parts:
            inline = [text for _, text in inline_formulas(part.text) if part.kind == "prose"]
            for text in [part.text] if part.kind == "display" else inline:
                with suppress(*_FAULTS):
                    survey(clauses(tokenize(text)), text, self.usage)

    def questions(self) -> Iterator[Question]:
        memory, is_skipped, after = self.memory, False, _NOTHING
        for index, part in enumerate(self.parts):
            if part.kind == "heading":
                memory.start_section()
            elif part.kind == "directive":
                is_skipped |= directives.apply(part.text, part.places[0], memory)
                self.usage = replace(self.usage, declared=memory.declared)
            elif part.kind == "fault":
                yield _unread(part, part.text)
            elif part.kind == "prose":
                done = len(trailing_clause(part.text)) if part is after else 0
                with suppress(*_FAULTS):
                    read_prose(part.cut(done, None), self.usage, memory)
            elif is_skipped:
                is_skipped = False
            else:
                after = self.prose_beside(index, 1)
                try:
                    yield from self.display(index, after)
                except _FAULTS as error:
                    yield _unread(part, cause(error))
                memory.end_display()

    def prose_beside(self, index: int, step: int) -> Passage:
        """Return the prose before or after a display, past any directives."""
        near = (
            self.parts[k] for k in range(index + step, len(self.parts) if step > 0 else -1, step)
        )
        between = takewhile(lambda part: part.kind in ("prose", "directive"), near)
        return next((p for p in between if p.kind == "prose" and p.text.strip()), _NOTHING)

    def chains(self, display: Passage) -> list[Chain]:
        usage = Usage(self.memory.declared, outer=self.usage)
        return chains(
            display.text, display.places, usage, {*self.memory.arrays, *self.memory.shapes}
        )

    def display(self, index: int, after: Passage) -> Iterator[Question]:
        memory, part = self.memory, self.parts[index]
        read_prose(after.cut(0, len(trailing_clause(after.text))), self.usage, memory)
        found = self.chains(part)
        for link in (link for chain in found for link in chain.links):
            link.left = self.last_side if link.left.kind == "continued" else link.left
            self.last_side = link.right
            memory.first_use = dict.fromkeys(names(link.fact), memory.display) | memory.first_use
            memory.arrays |= used_as_arrays([link.left, link.right])
        stated = {link.fact for chain in found for link in chain.links}
        for fact in dict.fromkeys(fact for chain in found for fact in chain.given):
            if fact not in stated:
                remember(fact, part.places[0], memory)
        # An equation is being solved if one of its names gets a value right after it.
        later = [fact for *_, facts in inline_facts(after, self.usage) for fact in facts]
        for following in self.parts[index + 2 : index + 3] if after.text.count(".") < 2 else ():
            later += _openings(self.chains(following)) if following.kind == "display" else []
        before = self.prose_beside(index, -1)
        asked: dict[int, list[Question]] = {}
        for k, chain in sorted(enumerate(found), key=lambda pair: not pair[1].is_given):
            equations = (f.args for f in [*_openings(found[k + 1 :]), *later] if f.text == "=")
            solved = {stem(left) for left, _ in equations if left.kind == "name"}
            said = cues(before.text, chain.joiner, after.text, chain.is_given)
            said = said._replace(is_a_case=said.is_a_case or chain.is_in_words)
            asked[k] = questions_of(
                chain, Context(memory, chain.given, said, solved, part.places[0])
            )
        return (question for k in sorted(asked) for question in asked[k])


def _unread(part: Passage, reason: str) -> Question:
    return Question(Link(Node(UNREAD), "", Node(UNREAD), part.places[0], []), "", "unread", reason)


def _openings(found: list[Chain]) -> list[Node]:
    return [chain.links[0].fact for chain in found if chain.links and not chain.is_given]

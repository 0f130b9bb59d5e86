"""Remember what the formulas within prose say, and other facts that are no steps."""

from collections.abc import Iterator

from symgeom.algebra.latex.arrays import stated_shape
from symgeom.algebra.latex.clauses import clauses
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.tree import Node, bare
from symgeom.algebra.latex.usage import Usage
from symgeom.documents.chains import facts, survey
from symgeom.documents.cues import arbitrary, is_quantified, lead_in
from symgeom.documents.memory import Memory, Value
from symgeom.documents.passages import Passage, inline_formulas, wording
from symgeom.documents.quantities import EQUAL, EXACT, defines, is_bound, names, stem
from symgeom.documents.stream import Place


def inline_facts(prose: Passage, usage: Usage) -> Iterator[tuple[int, str, list[Node]]]:
    """Yield the offset, text and relations of each formula within prose. `usage` is the paper's."""
    for offset, text in inline_formulas(prose.text):
        own = Usage(usage.declared, outer=usage)
        found = clauses(tokenize(text, usage.declared))
        yield offset, text, [fact for clause in found for fact in facts(clause, text, own)]


def read_prose(prose: Passage, usage: Usage, memory: Memory) -> None:
    """Remember the words of prose, the names that it mentions, and the facts that it states."""
    memory.words += " " + wording(prose.text)
    memory.has_other_base |= memory.says(r"\bbase.(2|two|10|ten)\b|binary logarithm")
    start, in_words = lead_in(prose.text), arbitrary(prose.text)
    if start:
        memory.leave_case()
    for offset, text, found in inline_facts(prose, usage):
        seen = Usage()
        if not found or not all(is_bound(fact) or fact.text == "~" for fact in found):
            survey(clauses(tokenize(text)), text, seen)
        memory.mentioned |= {w for p in seen.numbers | seen.functions for w in (stem(p), p.text)}
        if is_quantified(prose.text, offset):  # "for any y ∈ S" makes y a variable again
            memory.forget({fact.args[0] for fact in found if fact.text not in EQUAL and fact.args})
        if not found and offset in in_words:
            memory.ranged |= seen.numbers
        memory.add_bounds(found)
        for fact in found:
            remember(fact, prose.places[offset], memory)
        if offset < start:
            memory.leave_case()


def remember(fact: Node, place: Place, memory: Memory) -> None:
    """Note a law, a limit, a shape, a value or another relation."""
    if fact.kind == "or":
        memory.add_relation(fact, place)
    if fact.kind != "relation" or is_bound(fact):
        return
    left, right = map(bare, fact.args)
    if right.kind == "law":
        memory.add_law(left, right, place)
    elif fact.text == "->" and left.kind == "name":
        memory.limit = fact
    elif fact.text == r"\in":
        memory.shapes |= stated_shape(fact)
    elif fact.text in EQUAL and defines(left, right):
        # "For n = 1", or "with μ = 2σ" of a name that was free until now, gives a special case.
        was_free = memory.first_use.get(left, memory.display) < memory.display - 1
        is_passing = left.kind == "name" and (was_free or not names(right))
        if left.kind == "name" or not memory.values_of(left):
            value = Value(left, right, place, memory.section, frozenset(), is_passing, is_passing)
            memory.add_value(value, replaces=not is_passing)
        if is_passing:  # it may be meant for longer
            memory.add_relation(fact, place)
    elif fact.text in EXACT:
        memory.add_relation(fact, place)

"""The reasons for which a step that fails at some point may still be no fault of its author."""

from collections.abc import Iterator
from dataclasses import dataclass

from symgeom.algebra.latex.tree import INFINITY, TWO, Node, bare, name, node, substitute, walk
from symgeom.documents.cues import Cues
from symgeom.documents.memory import Memory, Value, key
from symgeom.documents.quantities import has_calculus, names, stem, stems
from symgeom.documents.stream import Place
from symgeom.documents.wording import SYMMETRIC, Wording

# Texts differ on the parameters of the other laws, as on the rate or scale of a gamma law.
_AGREED = "Normal Uniform Beta Binomial Bernoulli Poisson StudentT ChiSquared FDistribution Cauchy"
# The words of a paper that confirm a name's usual meaning.
_EVIDENCE = {
    "digamma": "digamma|polygamma",
    "trigamma": "trigamma|polygamma",
    "beta": "beta func",
    "normcdf": "normal|gaussian",
    "normpdf": "normal|gaussian",
    "zeta": "zeta|riemann",
}


@dataclass
class Context:
    """What stands around one step. `solved` are the names that get a value right after it."""

    memory: Memory
    given: list[Node]
    cues: Cues
    solved: set[str]
    place: Place

    def wording(self, statement: Node) -> Wording:
        return Wording(statement, self.given, self.memory)

    def line(self, place: Place) -> str:
        return f"line {place.line}" + f" of {place.file}" * (place.file != self.place.file)


def is_usual(word: str, wording: Wording, is_defining: bool = False) -> bool:
    """Say whether a paper confirms the usual meaning of ψ or the like, or gives no other."""
    if word not in wording.meaning.conventions:
        return True
    pattern = _EVIDENCE.get(wording.meaning.conventions[word])
    has_gamma = any(part.text in ("gamma", "erf", "erfc") for part in walk(wording.tree))
    is_unspoken = word not in wording.memory.mentioned and not is_defining
    return bool(pattern and (has_gamma or is_unspoken or wording.memory.says(pattern)))


def undefined(wording: Wording) -> Iterator[str]:
    """Yield what a relation rests on that the paper has not defined."""
    memory, present = wording.memory, names(wording.tree)
    yield from (f"{word} is not defined" for word in wording.unknown)
    yield from wording.meaning.gaps
    yield from _of_random_names(wording)
    yield from _of_arrays(wording)
    for part in sorted(present):
        is_mean = "\u0304" in part.text or Node("label", "dot") in part.args
        is_total = not part.args and any(stem(p).startswith(f"{part.text}_·") for p in present)
        if (is_mean or is_total) and sum(p.text[0] == part.text[0] for p in present) > 1:
            yield f"{wording.writer.shown(part)} is not defined"
    terms = filter(memory.is_a_term, sorted(present))
    yield from (f"{wording.writer.shown(part)} may be a term of a sequence" for part in terms)
    raised = {
        p: p.args[0] for p in walk(wording.tree) if p.kind == "^" and p.args[0].kind == "name"
    }
    for part in sorted(present - names(substitute(wording.tree, raised))):
        if part.text.isupper() and part.text != "N":
            yield f"the superscript {part.text} may be a label"
    products = (part.args for part in walk(wording.tree) if part.kind == "*")
    if "d" not in memory.mentioned and any(factors[-2:-1] == (name("d"),) for factors in products):
        yield "d may be a differential"
    for word, meaning in wording.meaning.conventions.items():
        if not is_usual(word, wording):
            yield f"{word} is not defined, and was read as {meaning}"
    if wording.limit[1]:
        yield "no limit is stated"
    is_binary = memory.says(r"\bbits?\b") or memory.has_other_base
    powers_of_two = (p for p in walk(wording.tree) if p.kind == "^" and p.args[0] == TWO)
    if any(p.text == "log" for p in (walk(wording.tree) if is_binary else walk(*powers_of_two))):
        yield "the logarithm may have another base"


def _of_random_names(wording: Wording) -> Iterator[str]:
    memory = wording.memory
    if wording.moments and not wording.random:
        yield "nothing is said to be random"
    for variable in sorted(wording.random):
        law, shown = wording.laws.get(variable), wording.writer.shown(variable)
        if not law:
            if not wording.is_declared_random(variable):
                yield f"{shown} is not declared random, and has no known law"
            continue
        stated = memory.laws[variable]
        has_rate = law.text == "Exponential" and law.args[0].text in ("λ", "1")
        if not (has_rate or law.text in _AGREED.split()):
            yield f"the parameters of {law.text} are written in more than one way"
        if stated[-1].section != memory.section and len({s.tree for s in stated}) > 1:
            yield f"{shown} has had several laws"


def _of_arrays(wording: Wording) -> Iterator[str]:
    memory, present = wording.memory, names(wording.tree)
    guessed = wording.shapes.keys() & present
    has_properties = memory.says(f"{SYMMETRIC}|orthog|idempot|diagonal|projec")
    if guessed - memory.shapes.keys() or (guessed and has_properties):
        yield f"the shapes and properties of {', '.join(wording.words(guessed))} are not declared"
    for part in sorted(present - guessed - wording.random) if memory.says("matri") else ():
        is_capital = len(part.text) == 1 and part.text.isupper() and part.text != "N"
        if is_capital and not wording.usage.declaration(part):
            yield f"{wording.writer.shown(part)} may be a matrix of undeclared shape"


def restricted(wording: Wording, context: Context) -> list[str]:
    """Return the names of an inequality of which the paper speaks, with no range in its section.

    An estimate within a proof seldom holds for all values, and its conditions may stand far away.
    """
    memory, present = context.memory, names(wording.tree)
    if wording.tree.text[0] not in "<>" or (context.cues.is_universal and len(present) < 3):
        return []
    assumed = {word for _, used in memory.assumed for word in used}
    beside = (fact for fact in (*memory.case, *context.given) if names(fact) <= present)
    spoken = (
        p for p in present - names(*beside) - memory.ranged if {stem(p), p.text} & memory.mentioned
    )
    return [word for word in wording.words(spoken) if word not in assumed]


def of_values(used: list[Value], tree: Node, context: Context) -> Iterator[str]:
    """Yield the doubts on the earlier values that were put into a relation."""
    ends = {end for part in walk(tree) if part.kind in ("Integral", "Sum") for end in part.args[2:]}
    for value in used:
        ranges = [fact for fact in value.case if names(fact) & names(value.head)]
        is_outside = node("neg", INFINITY) in ends or (len(ranges) > 1 and INFINITY in ends)
        is_outside |= value.head.kind == "name" and bool(value.head.args)
        if (ranges and is_outside) or not context.memory.is_current(value):
            yield f"the value on {context.line(value.place)} may not apply here"


def of_special_cases(used: list[Value], statement: Node, context: Context) -> Iterator[str]:
    """Yield the doubtful values that may make a step trivial: numbers, and those on both sides."""
    shared = set.intersection(*({key(part) for part in walk(side)} for side in statement.args))
    for value in used:
        is_number = value.head.kind == "name" and not names(value.tree)
        if (is_number or key(value.head) in shared) and not context.memory.is_current(value):
            yield f"it holds for the value on {context.line(value.place)}, which may not apply here"


def of_conditions(tree: Node, context: Context) -> Iterator[str]:
    """Yield the signs that the first relation of a chain is a condition, and no identity."""
    cues, present = context.cues, stems(tree)
    if not present:
        return
    left, right = map(bare, tree.args)
    is_special = has_calculus(tree) or any(p.text in ("gamma", "digamma") for p in walk(tree))
    if cues.is_condition or (cues.may_be_condition and not is_special):
        yield "it is introduced as a condition, not as an identity"
    if not is_special and (solved := present & context.solved):
        yield f"it is solved for {min(solved)}"
    if tree.text == "=" and left in names(right):
        yield f"it is an equation for {left.text}"
    if cues.is_a_case:
        yield "it is stated for a case that is given in words"

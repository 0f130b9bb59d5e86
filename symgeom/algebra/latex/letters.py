"""The usual meanings of letters: special functions, constants, and the identity matrix."""

from collections.abc import Iterator

from symgeom.algebra import vocabulary
from symgeom.algebra.latex.spelling import ACCENTS, LAW_NAMES, ORDERS
from symgeom.algebra.latex.tree import (
    BINDERS,
    INFINITY,
    ONE,
    TWO,
    ZERO,
    Node,
    call,
    difference,
    free,
    name,
    node,
    relation,
    walk,
)
from symgeom.algebra.latex.uses import Uses
from symgeom.errors import InputError

#: A formula, and its name for the reader if an author may mean something else.
Usual = tuple[Node, str]

E, PI = Node("constant", "E"), Node("constant", "pi")

_ORDERS = {"Ω": "BigOmega", "Θ": "BigTheta", "O" + ACCENTS[r"\tilde"]: "SoftO"}
_HIGHER = {*"ΓΦBψζIJK", *ORDERS, "erf", "erfc", "factorial", "binomial", "sin", "sinh"}
# A function's letter, with any subscript and its separators, and the function that it names.
_USUAL = {
    ("Γ", "", ""): "gamma",
    ("Γ", "", ","): "uppergamma",
    ("γ", "", ","): "lowergamma",
    ("B", "", ","): "beta",
    ("β", "", ","): "beta",
    ("Φ", "", ""): "normcdf",
    ("ψ", "", ""): "digamma",
    ("Ψ", "", ""): "digamma",
    ("ψ", "0", ""): "digamma",
    ("ψ", "1", ""): "trigamma",
    ("ζ", "", ""): "zeta",
    ("ζ", "", ","): "zeta",
}


def usual_function(value: Node, uses: Uses) -> Usual | None:
    """Return the usual meaning of an undeclared function of numbers, if the claim allows it."""
    head, *args = value.args
    letter, separators = head.text, value.text
    mark = "".join(part.text for part in walk(*head.args))
    if letter in ("Γ", "B") and mark == "inverse":
        raise InputError(f"{letter}^{{-1}} may be an inverse function. Write a quotient.")
    if normal := next(_of_the_normal_law(value, mark, uses), None):
        return normal
    is_rate = {part.text for part in free(args[0])} <= {*"dnNT"} and not (mark or separators)
    if letter in _ORDERS and is_rate:
        return node("apply", name(_ORDERS[letter]), *args), ""
    if len(letter) == 1 and letter != "Γ" and _is_the_authors(value, uses):
        return None
    if function := _USUAL.get((letter, mark, separators)):
        return call(function, *args), function * (letter != "Γ")
    if letter == "Γ" and ";" in separators and value not in uses.named:
        raise InputError(
            r"this incomplete gamma function may be of several kinds. Write an integral."
        )
    if found := next(_of_statistics(value, mark, uses), None):
        return found
    is_ordered = len(head.args) == 1 and head.args[0].kind != "label"
    if letter in ("Li", "LambertW") and is_ordered and not separators:
        pair = (*head.args, *args) if letter == "Li" else (*args, *head.args)
        return call("polylog" if letter == "Li" else letter, *pair), ""
    if letter in "IJKY" and is_ordered and not separators and _is_bessel(value, uses):
        return call(f"bessel{letter.lower()}", *head.args, *args), "a Bessel function"
    is_known = len(letter) > 2 and letter.lower() in vocabulary.SCALAR_FUNCTIONS
    is_law = letter in LAW_NAMES and separators and (letter != "Beta" or uses.of("moment"))
    is_plain = not (mark or is_law or separators.strip(","))
    return (call(letter.lower(), *args), "") if is_known and is_plain else None


def _of_statistics(value: Node, mark: str, uses: Uses) -> Iterator[Usual]:
    """Yield the meaning of an incomplete beta function, a sigmoid, a variance or its root."""
    (head, *args), separators = value.args, value.text
    letter, is_random = head.text, any(part.text.isupper() for part in free(value))
    is_indexed = len(head.args) == 1 and head.args[0].kind != "label" and separators == ","
    if letter == "I" and is_indexed:
        yield call("betainc", *args, *head.args), "the incomplete beta function"
    orders = {";,": [*args[1:], *args[:1]], ",;": args} if not mark else {}
    if letter == "B" and (separators in orders or (is_indexed and head.args[0].text in "xz")):
        a, b, x = orders.get(separators, [*args, *head.args])
        product = node("*", call("beta", a, b), call("betainc", a, b, x))
        yield product, "the incomplete beta function"
    is_logistic = any(difference(ONE, other) in uses for other in uses.holders(head, "apply"))
    if head == name("σ") and not separators and head not in uses.free and is_logistic:
        yield call("expit", *args), "the logistic sigmoid"
    variance = Node("moment", separators, (name("Var"), *args))
    if letter in ("SD", "sd") and is_random and not (mark or separators):
        yield call("sqrt", variance), "the standard deviation"
    if head == name("V") and is_random and separators[:1] in ("", "|") and uses.of("moment"):
        yield variance, "the variance"


def _of_the_normal_law(value: Node, mark: str, uses: Uses) -> Iterator[Usual]:
    (head, x, *_), separators = value.args, value.text
    letter = head.text
    if (letter, mark, separators) == ("Φ", "inverse", ""):
        twice = call("erfcinv", node("*", TWO, x))
        yield node("neg", node("*", call("sqrt", TWO), twice)), "normcdf"
    if (letter, mark, separators) == ("Φ" + ACCENTS[r"\bar"], "", ""):
        yield call("normcdf", node("neg", x)), "normcdf"
    is_score = x.text == "z" or any(part.text == "σ" for part in free(x))
    is_score &= not any(head in left.args for left in uses.named)
    if letter in "φϕ" and not (mark or separators) and (is_score or name("Φ") in uses.functions):
        yield call("normpdf", x), "normpdf"


def _is_the_authors(value: Node, uses: Uses) -> bool:
    """Say whether the claim shows that ψ(x) or the like is no special function."""
    head = value.args[0]
    given = list(
        walk(*(p.args[1] for p in uses.of("relation") if p.text == "=" and p.args[0] == value))
    )
    is_general = all(arg.kind == "name" for arg in value.args) and head.text != "V"
    is_general &= not any(p.kind == "/" or "." in p.text for p in walk(head))  # Bessel's K of ½
    are_higher = (
        p.kind in (*BINDERS, "diff", "moment") or p.text in {*_HIGHER, head.text} for p in given
    )
    if given and is_general and not any(are_higher):  # it is defined by an elementary formula
        return True
    if head.text not in "γβΨψζ" or name("Γ") in uses.functions:
        return False
    kin = [part for part in uses.of("name") if part.text[0] == head.text]
    is_marked = any(p.text != head.text or "label" in (i.kind for i in p.args) for p in kin)
    is_wave = "ħ" in uses.texts or call("abs", value) in uses or has_unit(uses)
    points = (p.args[1] for p in uses.holders(head, "apply"))
    is_scaled = any(part.text[0] == "σ" for x in points for part in free(x))  # a residual's score
    if is_marked or is_wave or is_scaled or head in uses.free or value.args[1].text in ("θ", "η"):
        return True
    is_special = head.text == "ζ" and (value.args[1].kind in ("number", "*") or INFINITY in uses)
    is_special |= head.text == "ψ" and (
        name("ζ") in uses.functions or any(INFINITY in p.args for p in uses.of("Sum"))
    )
    is_special |= head.text == "ζ" and name("ψ") in uses.functions
    is_confirmed = is_special or len(kin) > 1 or uses.texts & {"log", "π", "γ"} or not uses.sides
    return not (value in uses.named or (is_confirmed and head.text != "γ"))


def _is_bessel(value: Node, uses: Uses) -> bool:
    letter = value.args[0].text
    orders = list(walk(*(f.args[0] for f in uses.functions if f.text == letter and f.args)))
    if name(letter, ZERO) in uses.functions or any(p.kind == "/" or p.text == "ν" for p in orders):
        return True
    is_analysis = name("Γ") in uses.functions or value.args[1].text == "sqrt"
    usual = "+λαnmpdv12" + "βγκμρ" * is_analysis
    is_likely = all((p.text in usual or "." in p.text) and p.kind != "label" for p in orders)
    is_information = not is_analysis and "θ" in {part.text for part in free(value)}
    return is_likely and letter != "Y" and not is_information


def is_constant(letter: Node, uses: Uses) -> bool:
    """Say whether e or π is the constant, as it is unless the claim uses it as a variable."""
    if any(letter in slope.args[1:] for slope in uses.of("diff")):
        return False
    is_script = bool(uses.holders(letter, "name"))
    if letter.text == "π":
        has_kin = any(part.text[0] == "π" and part != letter for part in uses.of("name"))
        is_rate = node("+", ONE, letter) in uses and len(uses.free) > 1
        is_chance = difference(ONE, letter) in uses or has_kin or is_script or is_rate
        is_chance |= any(left == letter and free(right) for left, right in uses.sides)
        is_chance |= any(part.text == "~" for part in uses.holders(letter, "relation"))
        is_chance |= any(f.args[0].text.lower() == "diag" for f in uses.holders(letter, "apply"))
        angles = walk(*(part for part in uses.of("call") if part.text in ("sin", "cos")))
        return (TWO, letter) in uses.pairs or letter in angles or not is_chance
    powers = [power.args[1] for power in uses.of("^") if power.args[0] == letter]
    if any(power.kind != "number" for power in powers):
        return True
    if any(y.kind == "name" and x.kind == "+" and x.args[-1] == letter for y, x in uses.sides):
        return len(uses.free) < 3  # the error of y = a + bx + e
    is_defined = any(left in (letter, node("^", letter, TWO)) and free(x) for left, x in uses.sides)
    is_exponent = any(p.args[1] == letter and free(p.args[0]) - {name("π")} for p in uses.of("^"))
    if (
        (is_exponent and not uses.texts & {"log", "exp"})
        or (is_defined and not uses.of("Limit", "Sum"))
        or (name("e", ONE) in uses and not powers)
    ):
        return False
    is_analysis = powers or uses.texts & {"log", "exp", "factorial"} or uses.of("Limit")
    is_error = uses.holders(letter, "+", "relation") and uses.free - {letter, name("π")}
    is_charge = is_script or "ħ" in uses.texts or name("ε", ZERO) in uses.free
    is_argument = letter in uses.arguments and not powers
    return not (is_charge or is_argument or (is_error and not is_analysis))


def has_unit(uses: Uses) -> bool:
    """Say whether i is the imaginary unit: it leads a product, and never counts."""
    i = name("i")
    if i not in uses.free or (i, name("ħ")) in uses.pairs:
        return i in uses.free
    is_power = any(p.args[1] == i and p.args[0].text != "e" for p in uses.of("^"))
    if is_power or uses.holders(i, "name", "apply", "relation", "call"):
        return False
    tails = (p.args[p.args.index(i) + 1 :] for p in uses.of("*") if i in p.args)
    return i in uses.exponents or any(tail and i not in walk(*tail) for tail in tails)


def is_euler(uses: Uses) -> bool:
    """Say whether γ stands beside a digamma function, or is the value of a constant."""
    sides = [side for t in uses.trees for side in (t.args if t.kind == "relation" else [t])]
    constants = (side for side in sides if not free(side) - {name("e"), name("π")})
    is_computed = any(part.kind in BINDERS for part in walk(*constants))
    is_harmonic = any(
        p.args[0] == Node("/", p.args[0].text, (ONE, p.args[1])) for p in uses.of("Sum")
    )
    is_weierstrass = "gamma" in uses.texts and any(INFINITY in p.args for p in uses.of("Product"))
    if is_weierstrass or (is_harmonic and "log" in uses.texts and uses.is_term(name("γ"))):
        return True
    return "digamma" in uses.texts or (is_computed and uses.free <= {*map(name, "eπγ")})


def kronecker(delta: Node, uses: Uses) -> Node | None:
    """Return δᵢⱼ as an indicator, unless it is a term of a model for Yᵢⱼ."""
    if delta.text != "δ" or node("^", delta, TWO) in uses:
        return None
    is_defined = any(
        left == delta and right.kind != "cases" and "δ" not in {p.text for p in free(right)}
        for left, right in uses.sides
    )
    is_modelled = any(name(letter, *delta.args) in uses for letter in "yYεϵ")
    if is_modelled or delta in uses.functions or (is_defined and len(uses.free) > 3):
        return None
    counts = [index.kind == "name" and index.text in "ijklmn" for index in delta.args]
    is_primed = len(delta.args) == 2 and delta.args[1].text == delta.args[0].text + "′"
    is_digit = name("δ", *delta.args[:1], ZERO) in uses  # δₖ₀ marks δₖ₁ too
    counts[1:] = [
        is_count or (is_digit and index.kind == "number")
        for is_count, index in zip(counts, delta.args, strict=True)
    ][1:]
    is_kronecker = counts == [True, True] or is_primed
    return call("indicator", relation(delta.args[0], "=", delta.args[1])) if is_kronecker else None


def has_identity(uses: Uses) -> bool:
    """Say whether a claim has σ²I or λI."""
    scales = name("λ"), *(node("^", name(scale), TWO) for scale in "στ")
    ends = (product.args[-2:] for product in uses.of("*"))
    return any(a in scales and b.text == "I" and len(b.args) < 2 for a, b in ends)

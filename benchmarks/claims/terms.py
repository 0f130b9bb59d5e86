"""Random terms with known properties.

A name always has one range, so that laws can be combined: x, y and a are real, p and q positive, r
lies between -1 and 1, n and m are positive integers, and d is any integer.
"""

import random
from typing import NamedTuple


class Smooth(NamedTuple):
    """A function of ``#`` that is analytic on the real line and not constant, and its slope."""

    value: str
    derivative: str

    def __call__(self, argument: object) -> str:
        return _put(self.value, argument)

    def slope(self, argument: object) -> str:
        return _put(self.derivative, argument)

    def after(self, inner: "Smooth") -> "Smooth":
        return Smooth(self(inner.value), f"{self.slope(inner.value)}*({inner.derivative})")


def _put(template: str, argument: object) -> str:
    text = str(argument)
    return "(" + template.replace("#", text if text.isalnum() else f"({text})") + ")"


#: Odd, with a positive slope, and onto the real line.
UNBOUNDED = [
    Smooth("#", "1"),
    Smooth("2*#", "2"),
    Smooth("#^3 + #", "3*#^2 + 1"),
    Smooth("sinh(#)", "cosh(#)"),
    Smooth("asinh(#)", "1/sqrt(1 + #^2)"),
]
#: With a positive slope, and these limits at -oo and oo.
BOUNDED = {
    Smooth("atan(#)", "1/(1 + #^2)"): ("-pi/2", "pi/2"),
    Smooth("tanh(#)", "1/cosh(#)^2"): ("-1", "1"),
    Smooth("erf(#)", "2*exp(-#^2)/sqrt(pi)"): ("-1", "1"),
    Smooth("#/sqrt(1 + #^2)", "(1 + #^2)^(-3/2)"): ("-1", "1"),
    Smooth("normcdf(#)", "normpdf(#)"): ("0", "1"),
    Smooth("sigmoid(#)", "exp(-#)/(1 + exp(-#))^2"): ("0", "1"),
}
RISING = [*UNBOUNDED, *BOUNDED, Smooth("exp(#)", "exp(#)"), Smooth("softplus(#)", "sigmoid(#)")]
POSITIVE = [
    Smooth("1 + #^2", "2*#"),
    Smooth("exp(#)", "exp(#)"),
    Smooth("cosh(#)", "sinh(#)"),
    Smooth("2 + sin(#)", "cos(#)"),
    Smooth("1/(1 + #^2)", "-2*#/(1 + #^2)^2"),
    Smooth("sqrt(1 + #^2)", "#/sqrt(1 + #^2)"),
]
#: These grow no faster than a power, so that no tower of exponentials is formed.
TAME = [
    Smooth("#", "1"),
    Smooth("#^2", "2*#"),
    Smooth("sin(#)", "cos(#)"),
    Smooth("cos(#)", "-sin(#)"),
    Smooth("log(1 + #^2)", "2*#/(1 + #^2)"),
    Smooth("1 - 3*#", "-3"),
    Smooth("#/2 + 1", "1/2"),
]


class Draw(random.Random):
    """A seeded source of terms."""

    def one(self, *options):
        return self.choice(options)

    def whole(self) -> int:
        """Return an integer of at least 2, sometimes one that few would try."""
        return self.one(2, 3, 4, 5, 7, 9, 13, 23)

    def number(self) -> str:
        """Return a positive number."""
        return self.one("1", "2", "3", "(1/2)", "(5/3)", "0.7")

    def smooth(self) -> Smooth:
        f, g = self.choice(RISING + POSITIVE + TAME), self.choice(TAME)
        return self.one(
            f,
            f,
            f.after(g),
            Smooth(f"{f.value} + {g.value}", f"{f.derivative} + {g.derivative}"),
            Smooth(f"{f('#')}*{g('#')}", f"{f.slope('#')}*{g('#')} + {f('#')}*{g.slope('#')}"),
        )

    def rising(self) -> Smooth:
        """Return a function whose slope is positive everywhere."""
        return self.choice(RISING)

    def odd(self) -> Smooth:
        """Return an odd, rising function that takes every real value."""
        return self.choice(UNBOUNDED)

    def bounded(self) -> tuple[Smooth, str, str]:
        """Return a rising function, and its limits at -oo and oo."""
        f = self.choice(list(BOUNDED))
        return f, *(f"({end})" for end in BOUNDED[f])

    def term(self, name: str) -> str:
        """Return a term that varies with one name."""
        return self.choice(RISING + POSITIVE + TAME + TAME)(name)

    def signed(self, name: str) -> str:
        """Return a term that takes every real value once, and is 0 at a rational point."""
        shift = self.one("", "", " - 1", " + 5/2", " - 1.19", " - 37")
        return self.odd()(name + shift)

    def positive(self, name: str, variable: str = "p") -> str:
        """Return a positive term that varies with a real name, or with a positive one."""
        return self.one(self.choice(POSITIVE)(name), variable, f"({variable} + {self.number()})")

    def bound(self, *taken: str) -> str:
        """Return a name to bind. Half the time it shadows one with assumptions."""
        return self.choice([name for name in "tttssxpqnr" if name not in taken])

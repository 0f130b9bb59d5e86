"""Find the local minima of the margin by which an inequality holds."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import switches
from symgeom.precise.ball_arithmetic import Imprecise, Undefined
from symgeom.verification.claims.claim import Claim, Relation, clauses_of
from symgeom.verification.evidence.evaluator import PointEvaluator
from symgeom.verification.evidence.findings import COARSE_BITS, Judge
from symgeom.verification.evidence.points import Point, allows, points

_STARTS, _SAMPLES, _MAX_MOVES, _HALVINGS = 6, 40, 60, 24
_BITS = 110

Place = tuple[sp.Rational, ...]
Margin = Callable[[Place], Any]


def minima(judge: Judge, along_axes: bool) -> Iterator[Point]:
    """Yield the points to which a pattern search descends, from the lowest places of a scan.

    The scan runs along the axes, or else over the usual points.
    A margin that seems to touch 0 leaves open a strict inequality, and one with a tiny term.
    """
    claim, symbols = judge.claim, judge.claim.symbols
    samples = filter(judge.is_claimed, points(claim, mild=True))
    places = [
        tuple(point[s] for s in symbols)
        for point in islice(samples, _SAMPLES // 4 if judge.has_calculus else _SAMPLES)
        if all(value.is_Rational for value in point.values())
    ]
    for clause in claim.clauses if places and symbols else ():
        if any(relation.op == "==" for relation in clause):
            continue
        first = judge.first_point = dict(zip(symbols, places[0], strict=True))
        is_delicate = all(r.op in ("<", ">", "!=") for r in clause) or any(
            judge.finest(relation, first) > COARSE_BITS for relation in clause
        )
        margin = _margin(judge, clause, symbols)
        axes = list(range(len(symbols)))
        if along_axes:  # a free descent would slide along a curve on which the sides touch
            dips = [(dip, [i]) for i in axes[:4] for dip in _dips(margin, places[0], i, judge)]
            starts = sorted(dips, key=lambda dip: margin(dip[0]))[:_STARTS]
            starts += [(dip, axes) for dip, _ in starts if len(axes) > 1]
        else:
            lowest_first = sorted(places, key=margin)
            starts = [(p, axes) for p in (*lowest_first[: _STARTS // 2], *places[: _STARTS // 2])]
        for start, moving in starts:
            lowest, steps = _descend(margin, start, symbols, moving)
            judge.is_blurred |= is_delicate and _touches_zero(margin, lowest, steps)
            yield dict(zip(symbols, _readable(margin, lowest), strict=True))


def into_branches(judge: Judge) -> Iterator[Point]:
    """Yield points in the branches that a scan misses, by descending on their conditions."""
    claim = judge.claim
    scan = list(islice(filter(judge.is_claimed, points(claim, mild=True)), _SAMPLES))
    tests = [test for node in claim.sides.atoms(sp.Piecewise) for _, test in node.args]
    tests += [side(switch, 0) for switch in switches(claim.sides) for side in (sp.Gt, sp.Lt)]
    for test in sp.ordered(set(tests)) if scan else ():
        if test.free_symbols and test.free_symbols <= scan[0].keys():
            inside = Judge(Claim(claim.clauses, test))
            if not any(map(inside.is_claimed, scan)):
                outside = Judge(Claim(clauses_of(~test), claim.condition))
                found = (scan[0] | p for axes in (True, False) for p in minima(outside, axes))
                yield from islice(filter(inside.is_claimed, found), 1)


def _margin(judge: Judge, clause: tuple[Relation, ...], symbols: list[sp.Symbol]) -> Margin:
    @cache
    def margin(place: Place) -> Any:
        point = dict(zip(symbols, place, strict=True))
        if not (all(map(allows, symbols, place)) and judge.is_claimed(point)):
            return math.inf
        scope, found = PointEvaluator(point, _BITS), []
        for lhs, rhs, op, _ in clause:
            try:
                mid, radius = scope.ball(scope.subtract(scope.value(lhs), scope.value(rhs)))
            except (Imprecise, Undefined):
                return math.inf
            found.append({">": mid.real, "<": -mid.real, "!": abs(mid)}[op[0]] + 4 * radius)
        return math.inf if scope.left_reals else max(found)

    return margin


def _dips(margin: Margin, base: Place, axis: int, judge: Judge) -> list[Place]:
    """Return the local minima along one axis, on a geometric grid of both signs."""
    density = 1 if judge.has_calculus else 12 // min(len(base), 3)
    sizes = [sp.Rational(f"{10 ** (k / density):.2g}") for k in range(-4 * density, 5 * density)]
    grid = [*(-size for size in reversed(sizes)), sp.S.Zero, *sizes]
    line = [(*base[:axis], value, *base[axis + 1 :]) for value in grid]
    line = [place for place in line if margin(place) < math.inf]
    triples = zip(line, line[1:], line[2:], strict=False)
    return [b for a, b, c in triples if margin(b) < min(margin(a), margin(c))]


def _descend(
    margin: Margin, place: Place, symbols: list[sp.Symbol], moving: list[int]
) -> tuple[Place, list[Any]]:
    """Hooke and Jeeves' search: step along each axis, and repeat a move that has improved."""
    steps = [
        max(abs(value), sp.Rational(1, 100)) / 4 * int(i in moving) for i, value in enumerate(place)
    ]

    def explore(centre: Place) -> Place:
        for i, step in enumerate(steps):
            step = sp.ceiling(step) if symbols[i].is_integer else step
            moves = [(*centre[:i], centre[i] + s, *centre[i + 1 :]) for s in (0, step, -step)]
            centre = min(moves, key=margin)
        return centre

    moves = halvings = 0
    while moves < _MAX_MOVES and halvings < _HALVINGS and margin(place) >= 0:
        better = explore(place)
        if better == place:
            steps, halvings = [step / 2 for step in steps], halvings + 1
        while margin(better) < margin(place) and moves < _MAX_MOVES:
            leap = tuple(2 * new - old for new, old in zip(better, place, strict=True))
            place, better, moves = better, explore(leap), moves + 1
    return place, [0 if s.is_integer else step for s, step in zip(symbols, steps, strict=True)]


def _touches_zero(margin: Margin, place: Place, steps: list[Any]) -> bool:
    """Say whether the margin rises on all sides, and by more than its value."""
    near, far = (
        [
            margin((*place[:i], place[i] + sign * reach * step, *place[i + 1 :]))
            for i, step in enumerate(steps)
            for sign in (1, -1)
        ]
        for reach in (16, 256)
    )
    # The margin may tend to 0 at a point that is left out, as that of sin(x)/x < 1 does.
    rounded = tuple(sp.Rational(round(value * 10**4), 10**4) for value in place)
    is_inside = max(*near, *far, margin(rounded)) < math.inf
    is_fine = max(steps) * 10**5 < max(1, *map(abs, place))
    rises = any(b > 8 * a > 32 * margin(place) for a, b in zip(near, far, strict=True))
    return is_inside and is_fine and rises and min(near) >= margin(place)


def _readable(margin: Margin, place: Place) -> Place:
    """Round a counterexample to the fewest digits at which it still is one."""
    for digits in range(1, 12) if margin(place) < 0 else ():
        short = tuple(sp.Rational(f"{float(value):.{digits}g}") for value in place)
        if margin(short) < 0:
            return short
    return place

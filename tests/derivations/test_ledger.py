import ast
import re
from collections import Counter
from pathlib import Path

import pytest

import symgeom as sg
from derivations.ledger import CLAIMS, SECTIONS, claims_of
from derivations.page import render
from derivations.sei import experiment

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ERRATA = {
    "sei/intro-f",
    "sei/kappa123",
    "sei/e-tangent-score",
    "sei/thm5-gtail",
    "sei/thm6-e",
    "sei/thm6-m",
    "eguchi/assoc",
}


@pytest.fixture(scope="module")
def runs():
    return experiment.experiment()


@pytest.mark.parametrize("id", CLAIMS)
def test_evidence_agrees_with_the_declared_verdict(finding, id):
    assert finding(id).faults == []


def test_there_are_77_claims_with_distinct_ids():
    assert len(CLAIMS) == sum(len(claims_of(section)) for section in SECTIONS) == 77


def test_at_least_55_claims_have_computed_evidence(finding):
    counts = Counter(finding(id).evidence for id in CLAIMS)
    assert counts["proved"] + counts["supported"] + counts["refuted"] >= 55


def test_the_errata_and_two_open_questions_are_refuted(finding):
    assert {id for id, claim in CLAIMS.items() if claim.verdict == "erratum"} == ERRATA
    refuted = {id for id in CLAIMS if finding(id).evidence == "refuted"}
    assert refuted == ERRATA | {"sei/open-tangent", "sei/open-ridge"}


@pytest.mark.parametrize("id", ["sei/thm4", "sei/lem2", "sei/gamma-dual"])
def test_the_main_results_are_proved_for_any_potential_and_dimension(finding, id):
    proofs = [result for check, result in finding(id).results if check.role == "general"]
    assert finding(id).evidence == "proved"
    assert all("for every potential in every dimension" in proof.method for proof in proofs)
    assert any("and every reference" in proof.method for proof in proofs)


def test_g_scoring_is_quick_for_light_tails_and_m_scoring_for_heavy_ones(runs):
    light, heavy = experiment.TAILS[:4], experiment.TAILS[4:]
    sure = [k for k in "emg" if all(n.isdigit() for name in light for n in runs[name, k])]
    assert sure == ["g"]
    for name in heavy:
        e, m, g = (runs[name, kind][1] for kind in "emg")
        assert int(m) < int(e)
        assert g == "diverges"


@pytest.mark.slow
def test_the_experiment_does_not_hang_on_the_last_digits(runs, monkeypatch):
    monkeypatch.setattr(experiment, "STARTS", [u * (1 + 1e-7) for u in experiment.STARTS])
    assert experiment.experiment() == runs


def test_the_page_is_current(finding, runs):
    page = (ROOT / "docs" / "ledger.md").read_text(encoding="utf-8")
    fresh = render({id: finding(id) for id in CLAIMS}, runs)
    assert page == fresh, "run: python -m derivations --write"


def test_the_page_shows_each_figure():
    figures = pytest.importorskip("derivations.figures", reason="needs matplotlib")
    page = (ROOT / "docs" / "ledger.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\(figures/(.+?)\)", page)) == set(figures.FIGURES)
    assert all((ROOT / "docs" / "figures" / name).is_file() for name in figures.FIGURES)


def test_only_public_names_of_symgeom_are_used():
    for path in (ROOT / "derivations").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert not re.search(r"from symgeom(?!\.ledger import)|import symgeom\.", source), path
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Attribute):
                owner = ast.unparse(node.value)
                assert owner == "self" or not node.attr.startswith("_"), (path, node.attr)
                if re.fullmatch(r"sg\.[a-z]+", owner):
                    assert node.attr in getattr(sg, owner[3:]).__all__, (path, node.attr)

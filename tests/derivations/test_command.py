import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from derivations import __main__ as command
from derivations.ledger import CLAIMS, select


def test_json_is_alone_on_standard_output():
    done = subprocess.run(
        [sys.executable, "-m", "derivations", "--json", "sei/thm4", "eguchi/outlook"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    rows = [(row["id"], row["verdict"], row["evidence"]) for row in json.loads(done.stdout)]
    assert rows == [("sei/thm4", "holds", "proved"), ("eguchi/outlook", "open", "argument")]
    assert "2/2" in done.stderr


def test_the_table_shows_the_checks_on_request(capsys):
    assert command.main(["thm4", "--verbose"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["1/1", "sei/thm4", "holds", "proved"]
    assert "every dimension" in lines[3]


@pytest.mark.parametrize(
    ("patterns", "count"),
    [([], 77), (["eguchi"], 16), (["sei/"], 61), (["thm6-*"], 6), (["Tangent-f", "tangent-F"], 1)],
)
def test_ids_select_claims(patterns, count):
    assert len(select(patterns)) == count


@pytest.mark.parametrize("argv", [["thm9"], ["--write", "thm4"]])
def test_bad_arguments_exit_with_2(argv):
    with pytest.raises(SystemExit, match="2"):
        command.main(argv)


def test_a_wrong_verdict_exits_with_1(monkeypatch, capsys):
    monkeypatch.setitem(CLAIMS, "sei/thm4", replace(CLAIMS["sei/thm4"], verdict="erratum"))
    assert command.main(["thm4"]) == 1
    assert "sei/thm4: an erratum needs" in capsys.readouterr().err

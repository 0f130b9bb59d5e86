import pytest

import symgeom as sg
from symgeom.documents.reading import questions


def test_each_link_of_a_chain_has_the_line_of_its_sign(read):
    text = r"""\begin{align}
      a + a &= 2a \label{first} && \text{by (1)} \\[2pt]
        &\overset{(2)}{=} 3a \nonumber \\
        &\quad - a
        \le 4a, \qquad a > 0 \\
      b &= 1 & c &= 2.
    \end{align}"""
    assert read(text) == [
        (2, "a + a = 2*a"),
        (3, "2*a = 3*a - a"),
        (5, "3*a - a <= 4*a"),
        (6, "b = 1"),
        (6, "c = 2"),
    ]


def test_macros_expand_as_in_tex(read):
    text = r"""\newcommand{\abs}[1]{\left|#1\right|} \def\s{a+b} \let\f\frac
    \newcommand{\pd}[2][]{\frac{\partial #1}{\partial #2}} \DeclareMathOperator{\erf}{erf}
    \DeclarePairedDelimiter\floor{\lfloor}{\rfloor} \newenvironment{eq}{\[}{\]}
    \begin{eq} \abs{x} + \f\s2 = \pd{x} \erf x + \floor*{x} \end{eq}"""
    assert read(text) == [(4, "abs(x) + (a + b)/2 = diff(erf(x), x) + floor(x)")]


@pytest.mark.parametrize("body", [r"\x\x", r"a\x", r"\x"])
def test_an_endless_macro_costs_only_its_own_display(read, body):
    first, second = read(f"\\def\\x{{{body}}} \\[ \\x = 1 \\]\n\\[ y = 2 \\]")
    assert "past the limit" in first[1]
    assert second == (2, "y = 2")


def test_an_accent_reaches_through_ensuremath(read):
    text = r"\def\wh{\ensuremath{\widehat}} \def\u{\ensuremath{u}} \[ \wh\u = \hat\u + 1 \]"
    assert read(text) == read(r"\[ \hat u = \hat u + 1 \]")
    assert read(text)[0][1].endswith(" + 1")


def test_each_case_in_words_has_its_own_condition(tmp_path):
    path = tmp_path / "paper.tex"
    path.write_text(r"\[ |u| = u \text{ if } u > 0 \text{ and } |u| = -u \text{ if } u < 0 \]")
    assert [step.verdict for step in sg.check(path)] == ["proved", "proved"]


def test_comments_code_and_skipped_displays_are_no_steps(read):
    text = r"""% \[ a = 1 \]
    5\% and \$2 \verb|\[ b = 1 \]| \iffalse \[ c = 1 \] \fi $d = 1$
    \begin{verbatim} \[ e = 1 \] \end{verbatim}
    % symgeom: skip
    \[ f = 1 \] \[ g = 1 \] \[ h = 1 \] % symgeom: skip
    \[ i = 1 \] \end{document} \[ j = 1 \]"""
    assert read(text) == [(5, "g = 1"), (6, "i = 1")]


def test_markdown_has_its_own_comments_and_code(read):
    text = "\n".join(
        [
            "---\ntitle: $$a = 1$$\n---",
            "50% of `$$b = 1$$` <!-- $$c = 1$$ --> $$d = 1$$",
            "```python\n$$e = 1$$\n```",
            "<!-- symgeom: skip -->\n$$f = 1$$",
            "```math\ng = 1\n```",
            "> $$\n> h = 1\n> $$",
        ]
    )
    assert read(text, "notes.md") == [(4, "d = 1"), (11, "g = 1"), (14, "h = 1")]


def test_input_is_followed_within_the_folder_only(paper, tmp_path):
    (secret := tmp_path / "secret.tex").write_text(r"\[ s = 1 \]")
    paper("\n" + r"\[ \two = 2 \] \input{paper}", "parts/a.tex")
    paper(r"\newcommand{\two}{t}", "own.sty")
    path = paper(
        r"\usepackage{amsmath,own} \input{parts/a} \input{../secret} \include{link} \input{none}"
        rf"\input{{{secret}}}"
    )
    (path.parent / "link.tex").symlink_to(secret)
    step, *faults = questions(path)
    assert (step.link.place, step.read_as) == ((str(path.parent / "parts/a.tex"), 2), "t = 2")
    causes = ["includes itself", "outside", "outside", "not found", "outside"]
    assert all(cause in fault.reason for cause, fault in zip(causes, faults, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_alike(tmp_path, encoding):
    (path := tmp_path / "a.tex").write_bytes("Cramér\r\n\\[ a = 1 \\]\r\n".encode(encoding))
    assert [(q.link.place.line, q.read_as) for q in questions(path)] == [(2, "a = 1")]


def test_one_unread_side_leaves_the_rest_of_its_chain(read):
    steps = read(r"\[ \foo = a + a = 2a \]")
    assert "foo" in steps[0][1]
    assert steps[1] == (1, "a + a = 2*a")


@pytest.mark.parametrize("directive", ["asuming a > 0", "assuming a + 1", "symbols A[n"])
def test_a_bad_directive_is_refused_with_its_line(paper, directive):
    with pytest.raises(sg.InputError, match=r"paper\.tex:2: "):
        sg.check(paper(f"\n% symgeom: {directive}\n"))


def test_a_plain_capital_beside_a_bold_vector_is_a_number(read):
    assert read(r"\[ \mathbf{v}^T\mathbf{v} = |K| \]") == [(1, "v.T*v = abs(K)")]


def test_an_unsettled_bracket_is_unread_until_the_paper_uses_its_name(read):
    display = r"\[ w(v - u) \le 1 \]"
    assert "function or a product" in read(display)[0][1]
    assert read("Let $w > 0$." + display) == [(1, "w*(v - u) <= 1")]

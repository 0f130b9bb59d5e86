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


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        (r"\def\f(#1,#2){#1 + #2}", r"\f(a,2b)"),
        (r"\NewDocumentCommand\f{s O{a} d() m}{#2 + \IfValueT{#3}{#3}#4}", r"\f*(2){b}"),
        (r"\NewDocumentCommand\f{s m e{_}}{\IfBooleanTF{#1}{c}{#2} + #3}", r"\f a_{2b}"),
        (r"\newcommandx\f[3][1=a, 3={b}]{#1 + #2#3}", r"\f{2}"),
        (r"\DeclarePairedDelimiterX\f[2]{(}{)}{#1 + #2}", r"\f[\big]{a}{2b}"),
        (r"\newcommand\f[1][]{\ifthenelse{\equal{#1}{}}{a}{#1b}}", r"\f + \f[2]"),
        (r"\def\f#1{\if\relax\detokenize{#1}\relax a\else#1\fi}", r"\f{} + \f{2b}"),
        (r"\def\f{\@ifstar{a}{2b}}", r"\f* + \f"),
        (r"\newif\ifon \ontrue \ifon \def\f{a} \iffalse c\fi \else \def\f{c} \fi", r"\f + 2b"),
        (r"\let\ifdraft\iffalse \newtoggle{t}\toggletrue{t}", r"\iftoggle{t}{a}{c} + 2b"),
        (
            r"\def\all#1{\ifx\all#1\else\expandafter\def\csname v#1\endcsname{#1}"
            r"\expandafter\all\fi} \all ab\all",
            r"\va + 2\vb",
        ),
        (r"\def\p{2b} \def\q{a} \let\r\p \let\p\q \let\q\r", r"\p + \q \index{sum}"),
        (r"\def\f{} $\f$ \todo{open \let\\\relax", r"a + 2b"),
    ],
)
def test_each_way_to_define_a_macro_gives_the_same_formula(read, definition, use):
    assert read(f"{definition}\n\\[ y = {use} \\]") == [(2, "y = a + 2*b")]


def test_two_letters_can_be_swapped(read):
    text = r"\let\old\alpha \let\alpha\beta \let\beta\old \[ \alpha = 2\beta \]"
    assert read(text) == [(1, "beta = 2*alpha")]


def test_a_display_within_a_macro_keeps_its_lines(read):
    text = "\\def\\be#1\\ee{\\begin{align}#1\\end{align}}\n\\be\na &= 1 \\\\\nb &= 2 \\ee \\[\\]"
    assert read(text) == [(3, "a = 1"), (4, "b = 2")]


def test_a_known_package_defines_its_derivatives(read):
    text = r"\usepackage{physics} \[ \dv[2]{x} x^3 + \abs{x} = \pdv{(xy)}{y} \]"
    assert read(text) == [(1, "diff(x^3, x, 2) + abs(x) = diff(x*y, y)")]


def test_a_style_file_defines_macros_but_prints_nothing(paper, read):
    paper(r"\def\large{\size\large} \large \[ s = 1 \] \def\t{2} \let\\\relax", "journal.sty")
    assert read(r"\usepackage{journal} \[ \large a = \t \\ b = 3 \]") == [
        (1, "a = 2"),
        (1, "b = 3"),
    ]


def test_a_part_may_be_a_document_with_inputs_of_its_own(paper, read):
    paper(r"\begin{document} \input{inner} \end{document}", "parts/a.tex")
    paper("\\[ a = 1 \\]\n\\endinput\n\\[ z = 1 \\]", "parts/inner.tex")
    text = r"\begin{document} \subfile{parts/a} \input{plot.pgf} \import{parts}{inner} \[ b = 2 \]"
    assert [step for _, step in read(text)] == ["a = 1", "a = 1", "b = 2"]


def test_chunks_of_r_are_no_text(read):
    text = '<<>>=\nd$x; "\\["\n@\n\\Sexpr{f("%d")} \\[ a = 1 \\]'
    assert read(text, "paper.Rnw") == [(4, "a = 1")]


def test_neither_dots_nor_a_case_is_a_step(read):
    text = r"\[ a \le \dots \le 2b \] \[ y = 1 \text{ if } x = 0 \]"
    assert read(text) == [(1, "a <= 2*b"), (1, "y = 1")]


@pytest.mark.parametrize("body", [r"\x\x", r"a\x", r"\x"])
def test_an_endless_macro_costs_only_its_own_display(read, body):
    first, second = read(f"\\def\\x{{{body}}} \\[ \\x = 1 \\]\n\\[ y = 2 \\]")
    assert "past the limit" in first[1]
    assert second == (2, "y = 2")


@pytest.mark.parametrize("body", [r"#1\x{#1}", r"\x{#1#1}", "#1" * 500])
def test_copies_of_a_long_argument_count_towards_the_limit(read, body):
    first, second = read(f"\\def\\x#1{{{body}}} \\[ \\x{{{'a+' * 500}}} = 1 \\]\n\\[ y = 2 \\]")
    assert "past the limit" in first[1]
    assert second == (2, "y = 2")


def test_many_uses_of_an_endless_macro_leave_the_paper_readable(read):
    assert read(r"\def\x{\x}" + r"$\x$ " * 1000 + r"\[ y = 2 \]") == [(1, "y = 2")]


def test_a_redefinition_ends_with_its_environment_unless_it_is_global(read):
    text = r"""\def\a{x} \def\b{u} \begin{proof} \renewcommand\a{z} \gdef\b{v}
    \begin{equation} y = \a \end{equation} \[ w = \a \] \end{proof} \[ t = \a + \b \]"""
    assert [step for _, step in read(text)] == ["y = z", "w = z", "t = x + v"]


def test_an_imported_part_prefers_the_files_of_its_own_folder(paper, read):
    paper(r"\input{intro}", "part/main.tex")
    paper(r"\[ a = 1 \]", "part/intro.tex")
    paper(r"\[ b = 2 \]", "intro.tex")
    text = r"\import{part/}{main} \input{part/main} \import{}{intro}"
    assert [step for _, step in read(text)] == ["a = 1", "b = 2", "b = 2"]


def test_an_accent_reaches_through_ensuremath(read):
    text = r"\def\wh{\ensuremath{\widehat}} \def\u{\ensuremath{u}} \[ \wh\u = \hat\u + 1 \]"
    assert read(text) == read(r"\[ \hat u = \hat u + 1 \]")
    assert read(text)[0][1].endswith(" + 1")


def test_an_accent_reaches_through_a_font(read):
    assert read(r"\[ \hat \bm D = \bm A \]") == read(r"\[ \hat{\bm D} = \bm A \]")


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
            "--- \ntitle: $$a = 1$$\n--- ",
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


def test_a_display_whose_brackets_do_not_pair_is_an_unread_step(tmp_path):
    paper = tmp_path / "paper.tex"
    paper.write_text(r"\[ f(x)) = x \]")
    assert [(q.verdict, q.reason) for q in questions(paper)] == [
        ("unread", "a bracket has no partner. Close each one")
    ]

"""What LaTeX and its usual packages define, as far as it bears on the formulas of a paper."""

#: Read before each paper. `\ifsame` compares two texts, and is the expander's own.
KERNEL = r"""
\NewDocumentCommand\DeclareMathOperator{s m m}{\def#2{\operatorname{#3}}}
\def\LetLtxMacro#1#2{\let#1#2} \let\NewCommandCopy\LetLtxMacro \def\@empty{} \def\empty{}
\def\@firstoftwo#1#2{#1} \def\@secondoftwo#1#2{#2} \let\ifmmode\iftrue \let\delimsize\relax
\def\detokenize#1{\ifsame{#1}{}\else\detokenized\fi} \def\@ifstar#1{\@ifnextchar*{\@firstoftwo{#1}}}
\def\ifstrequal#1#2#3#4{\ifsame{#1}{#2}#3\else#4\fi} \def\ifstrempty#1{\ifstrequal{#1}{}}
\let\ifblank\ifstrempty \let\IfBlankTF\ifstrempty \let\@ifmtarg\ifstrempty
\def\ifthenelse#1#2#3{#1#2\else#3\fi} \def\equal{\ifsame} \def\isempty{\ifsame{}}
\def\IfNoValueTF{\ifstrequal\NoValue} \def\IfValueTF#1#2#3{\IfNoValueTF{#1}{#3}{#2}}
\def\IfValueT#1#2{\IfValueTF{#1}{#2}{}} \def\IfNoValueT#1#2{\IfValueTF{#1}{}{#2}}
\let\IfNoValueF\IfValueT \let\IfValueF\IfNoValueT
\def\IfBooleanTF{\ifstrequal\BooleanTrue} \def\IfBooleanT#1#2{\IfBooleanTF{#1}{#2}{}}
\def\newboolean#1{\expandafter\newif\csname if#1\endcsname} \def\boolean#1{\csname if#1\endcsname}
\def\setboolean#1#2{\csname#1#2\endcsname} \let\newtoggle\newboolean \let\settoggle\setboolean
\def\toggletrue#1{\setboolean{#1}{true}} \def\togglefalse#1{\setboolean{#1}{false}}
\def\iftoggle#1{\ifthenelse{\boolean{#1}}}
\def\import#1#2{\ifstrempty{#1}{\subfile{#2}}{\subfile{#1/#2}}} \let\subimport\import
\newcommand\index[2][]{} \let\todo\index \let\marginpar\index \let\sout\index \let\deleted\index
\let\stepcounter\index \let\refstepcounter\index \def\addtocounter#1#2{} \def\Sexpr#1{\Computed}
\newcommand\added[2][]{#2} \newcommand\replaced[3][]{#2} \let\cancel\added \let\bcancel\added
\newenvironment{empheq}[2][]{\begin{align}}{\end{align}}
"""
_COMMON = r"""
\DeclarePairedDelimiter\abs|| \DeclarePairedDelimiter\norm\|\|
\def\@slope#1#2#3#4{\ifsame{#2}{1}\frac{#1#3}{#1#4}\else\frac{#1^{#2}#3}{#1#4^{#2}}\fi}
"""

#: Read where a paper loads a package of that name.
PACKAGES = {
    "physics": _COMMON
    + r"""
\NewDocumentCommand\dv{s O{1} m g}{\IfValueTF{#4}{\@slope d{#2}{#3}{#4}}{\@slope d{#2}{}{#3}}}
\NewDocumentCommand\pdv{s O{1} m g g}{\IfValueTF{#5}{\frac{\partial^2#3}{\partial#4\partial#5}}
  {\IfValueTF{#4}{\@slope\partial{#2}{#3}{#4}}{\@slope\partial{#2}{}{#3}}}}
\NewDocumentCommand\dd{g}{\,\mathrm{d}\IfValueT{#1}{#1}} \def\order#1{O(#1)} \def\qty{}
\DeclarePairedDelimiter\pqty() \DeclarePairedDelimiter\bqty[] \let\vb\mathbf \let\qq\text
""",
    "commath": _COMMON
    + r"""
\newcommand\od[1][1]{\@slope d{#1}} \newcommand\pd[1][1]{\@slope\partial{#1}}
\let\dod\od \let\tod\od \let\dpd\pd \let\tpd\pd
\DeclarePairedDelimiter\del() \DeclarePairedDelimiter\sbr[] \DeclarePairedDelimiter\cbr\{\}
""",
}

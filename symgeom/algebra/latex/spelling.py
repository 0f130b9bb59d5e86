"""The commands and words of LaTeX that have a meaning, and their canonical spellings."""

import re
import unicodedata


def is_script_letter(text: str) -> bool:
    """Say whether a name starts with a calligraphic capital, as sets and operators do."""
    return "SCRIPT CAPITAL" in unicodedata.name(text[0], "")


def words(text: str) -> set[str]:
    """Return the words of a text."""
    return set(text.split())


def _table(text: str) -> dict[str, str]:
    """Read entries such as ``value: key key``, separated by semicolons."""
    entries = (entry.split(": ") for entry in text.split(";;"))
    return {key: value.strip() for value, keys in entries for key in keys.split()}


_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega "
    "varepsilon vartheta varphi varrho varsigma varpi varkappa ell hbar"
)
#: Each letter that has a command, by that command's name.
GREEK = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩϵϑϕϱςϖϰℓħ", strict=True))

SYNONYMS = _table(
    r"""\frac: \dfrac \tfrac \cfrac \nicefrac \sfrac;; \binom: \dbinom \tbinom;;
    <=: \le \leq \leqslant \leqq ≤ \preceq;; >=: \ge \geq \geqslant \geqq ≥ \succeq;;
    <: \lt \prec;; >: \gt \succ;; !=: \ne \neq ≠;; ~: \sim ∼;; \approx: \simeq \cong ≈;;
    :=: \coloneqq \coloneq \colonequals \triangleq \defeq ≔;; =:: \eqqcolon;;
    \in: ∈;; :: \colon \vcentcolon;;
    ->: \to \rightarrow \longrightarrow →;; *: \cdot \times \ast × · ⋅;; /: \div \slash;; -: − –;;
    \{: \lbrace;; \}: \rbrace;; [: \lbrack \llbracket;; ]: \rbrack \rrbracket;;
    |: \vert;; \|: \Vert \parallel ‖;;
    \mid: \given;; ,: ，;; \ll: <<;; \gg: >>;; \mod: \bmod \pmod;; j: \jmath;; v: \varv;; w: \varw;;
    \dots: \ldots \cdots \dotsc \dotsb \dotsm \dotso \dotsi \vdots \ddots \hdots ... .. … ⋯;;
    ': \prime ′;;
    \top: \intercal ⊤;; \infty: ∞;; \partial: ∂;; \sum: ∑;; \prod: ∏;; \sqrt: √;;
    \int: ∫ \intop \smallint \bigint \bigints \bigintss \bigintsss \bigintssss;; i: \imath;;
    \Gamma: \varGamma;; \Delta: \varDelta;; \Theta: \varTheta;; \Lambda: \varLambda;;
    \Sigma: \varSigma;; \Phi: \varPhi;; \Psi: \varPsi;; \Omega: \varOmega;; \pi: \uppi;; B: \Beta;;
    (: \lparen;; ): \rparen;; \setminus: \smallsetminus;;
    \implies: \Rightarrow \Longrightarrow \therefore;; \wedge: \land;; \vee: \lor;;
    \iff: \Leftrightarrow \Longleftrightarrow \leftrightarrow;; \setminus: \backslash;;
    \\: \cr \newline;; \overset: \stackrel;; \emptyset: \varnothing;;
    \epsilon: \eps;; \bar: \widebar \overbar \Bar;; \hat: \Hat;; \tilde: \Tilde;;
    \dagger: \dag;; \dot: \Dot;; \leadsto: \rightsquigarrow"""
)
#: Macros that so many authors define alike that they need no definition.
MACROS = _table(
    r"𝔼: \E \EE \Ex;; ℙ: \P \PP;; ℝ: \R \RR;; ℤ: \Z;; d: \dd \dif \ud \rmd;; norm: \norm"
)
#: Words that join formulas. Any other single word in a text font is a name.
PROSE = re.compile(
    "(?i)and|or|for|if|iff|where|with|when|as|otherwise|else|elsewhere|so|since|then|thus|hence"
    "|m(?:ax|in)imi[sz]e|bits|nats"
)
NORMAL_LAWS = ("Normal", "MultivariateNormal")
RELATIONS = words(
    r"= < > <= >= != ~ := =: -> \approx \equiv \propto \in \notin \subset \subseteq \supset "
    r"\supseteq \ll \gg \asymp \lesssim \gtrsim \perp \uparrow \downarrow \searrow \nearrow "
    r"\leadsto \doteq"
)
BRACKETS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}", r"\begin": r"\end"} | {
    rf"\l{name}": rf"\r{name}" for name in ("vert", "Vert", "floor", "ceil", "angle")
}

#: A thin space stands within a formula, a wide one between two, and a doubled one in either.
THIN, DOUBLED, WIDE = 1, 2, 3
_THIN_SPACES = words(r"\, \: \; \> ~ \enspace \enskip \thinspace \medspace \thickspace")
SPACES = dict.fromkeys([*_THIN_SPACES, "\\ ", "\\\n"], THIN) | {r"\quad": WIDE, r"\qquad": WIDE}
#: Commands that change only the look.
LAYOUT = words(
    r"""\! \/ \displaystyle \textstyle \scriptstyle \scriptscriptstyle \limits \nolimits \nonumber
    \notag \qedhere \allowbreak \displaybreak \nobreak \strut \mathstrut \protect \relax \hfill
    \hfil \tiny \scriptsize \footnotesize \small \normalsize \large \Large \mathopen \mathclose
    \MoveEqLeft \hline \xspace \negthinspace \negmedspace \negthickspace \mit \boldmath
    \unboldmath \footnotemark \centering \noindent \phantomsection \LARGE \huge \normalfont \- \*
    \upshape \itshape \scshape \bfseries \displaylimits \smallskip \medskip \bigskip
    \qed $ \( \) \[ \]"""
)
#: Commands that print their argument as it is.
WRAPPERS = words(
    r"\ensuremath \mathop \mathrel \mathbin \mathord \mathclap \lefteqn \shoveleft \shoveright "
    r"\boxed \smash \underbrace \overbrace \mathllap \mathrlap \smashoperator \mathlarger "
    r"\mathsmaller \mathnormal \symit \cramped \hiderel \mathinner \mathpunct \vcenter "
    r"\underbracket \overbracket \cancel \bcancel \xcancel"
)
#: Commands with the number of their first arguments that are no part of the formula.
ANNOTATIONS = _table(
    r"""0: \hyperref \makebox \linebreak \pagebreak;;
    1: \label \tag \phantom \hphantom \vphantom \hspace \vspace \mspace \color \textcolor \eqref
    \ref \cref \Cref \cite \citep \citet \footnote \noalign \raisebox \scalebox \colorbox \href
    \hyperlink \addlinespace;;
    2: \setlength \addtolength \rule \resizebox \renewcommand \addtocounter \setcounter"""
)
#: Environments that set a display, and those that only arrange its rows.
DISPLAYS = words(
    "equation align gather multline eqnarray flalign alignat displaymath dmath IEEEeqnarray"
)
ALIGNMENTS = DISPLAYS | words("split aligned gathered alignedat multlined")

BOLD = "\u0333"
FONTS = _table(
    r"""upright: \mathrm \operatorname \mathsf \mathtt \mathit \rm \sf \it \tt \sc \symup
    \symsf \operatornamewithlimits;;
    text: \text \textrm \textit \textbf \textsf \textsc \texttt \textup \textnormal \mbox \hbox
    \intertext \shortintertext \emph \textsl \textmd;;
    bold: \mathbf \boldsymbol \bm \pmb \vec \overrightarrow \bf \bold
    \symbf \symbfit \symbfup \mathbfit;;
    SCRIPT: \mathcal \mathscr \cal \symcal \EuScript;;
    DOUBLE-STRUCK: \mathbb \mathds \mathbbm \mathbbold \symbb \Bbb;;
    FRAKTUR: \mathfrak"""
)
ACCENTS = _table(
    "\u0302: \\hat \\widehat;; \u0304: \\bar \\overline;; \u0303: \\tilde \\widetilde;; "
    "\u0307: \\dot;; \u0308: \\ddot;; \u030c: \\check;; \u0306: \\breve;; \u0332: \\underline;; "
    "\u030a: \\mathring;; \u0301: \\acute;; \u0300: \\grave;; \u0330: \\utilde \\undertilde"
)
MARKS = _table(
    r"star: * \star;; dagger: \dagger;; plus: +;; minus: -;; dot: \bullet;; perp: \perp;; "
    r"pm: \pm;; mp: \mp;; gt: >;; ge: >=;; lt: <;; le: <=;; is: =;; to: :;; given: | \mid"
)

#: The plain name of each function that may stand without brackets.
FUNCTIONS = {
    name: name
    for name in words(
        "sin cos tan sec csc cot sinh cosh tanh sech csch coth arcsin arccos arctan arccot arcsinh "
        "arccosh arctanh asin acos atan asinh acosh atanh exp log sqrt erf erfc erfi sign abs "
        "logit expit sigmoid softplus logsumexp relu max min det tr norm Ei Si digamma trigamma "
        "floor ceil"
    )
} | _table(
    """log: ln;; sign: sgn Sign;; tr: Tr trace;; det: Det;; asinh: arsinh argsinh;;
    acosh: arcosh argcosh;; atanh: artanh argtanh;; atan: arctg;; cot: ctg;;
    relu: ReLU;; expit: logistic Sigmoid;;
    logsumexp: LSE lse;;
    Var: Var var VAR 𝕍;; Cov: Cov cov COV;; Corr: Corr corr CORR Cor cor;;
    E: 𝔼;; P: Pr pr Prob ℙ"""
)
#: The plain names of the operators on vectors and matrices.
OF_ARRAYS = _table(
    """diag: diag Diag;; vec: vec;; kron: otimes;; hadamard: odot circ;; rank: rank rk;;
    lambda_min: λ_min;; lambda_max: λ_max;; sigma_min: σ_min;; sigma_max: σ_max"""
)
#: Operators with one meaning. They are not computed, but for `OF_ARRAYS` on arrays, ₁F₁ and ₂F₁.
UNCOMPUTED = words(
    "diag Diag vec vech rank rk Re Im angle softmax sinc probit gcd dagger otimes odot circ size "
    "BigOmega BigTheta SoftO mod oslash interval array inner average "
    "hyp0f1 hyp1f1 hyp2f1 hyp2f0 hyp1f2 hyp2f2 hyp3f2"
)
ORDERS = ("O", "o", "𝒪")
INVERSES = {name: f"a{name}" for name in words("sin cos tan cot sinh cosh tanh")}
INVERSES |= {"erf": "erfinv", "erfc": "erfcinv", "logit": "expit", "expit": "logit"}
#: Operators that LaTeX has a command for.
OPERATORS = FUNCTIONS.keys() - {"sqrt"} | words("lim limsup liminf sup inf arg argmax argmin")
OPERATORS |= words("Re Im gcd angle deg dim")

#: The name of a law in sympy.stats, by its spellings in print.
LAW_NAMES = _table(
    """Normal: N 𝒩 Normal Norm Gaussian;; Uniform: U 𝒰 Unif Uniform;;
    Exponential: Exp Exponential Expo;; Gamma: Γ Gam Ga Gamma;; Beta: Bet Be Beta;;
    Binomial: Bin Binom Binomial;; Cauchy:
    Cauchy;; Bernoulli: Ber Bern Bernoulli;; Poisson: Po Poi Pois Poiss Poisson;; StudentT: t;;
    ChiSquared: χ;; FDistribution: F;; LogNormal: LN LogN LogNormal Lognormal;; Laplace: Lap
    Laplace;; Geometric: Geo Geom Geometric;; GammaInverse: InvGamma;; Rayleigh: Rayleigh;;
    Logistic: Logistic;; Pareto: Pareto;; Weibull: Weibull;; Gumbel: Gumbel""".replace(":\n", ": ")
)

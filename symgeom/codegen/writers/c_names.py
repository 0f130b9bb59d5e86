"""The names that an exported C function may not have.

C reserves every external name of its standard library, whichever headers a file includes: a
function called ``time`` or ``malloc`` would replace the library's in the linked program.
"""

import re

_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long main nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof(_unqual)?
    union unsigned void volatile while
"""
_MATH = """
    c?a?(cos|sin|tan)h? a?(cos|sin|tan|tan2)pi atan2 cbrt ceil compoundn copysign drem erfc? c?exp
    exp(2|10)?(m1)? [fc]abs fdim finite floor fma f(max|min)(imum)?(_mag)?(_num)? fmod fpclassify
    frexp u?fromfpx? [lt]?gamma hypot (i|l)?logb is(finite|inf|nan|normal|unordered|zero|subnormal)
    is(greater|less)(equal|greater)? [jy][01n] ldexp l?l?(rint|round) roundeven c?log log(10|1p|2)
    log(10|2)?p1 modf nan nearbyint next(after|toward|up|down) c?pow pow[nr] remainder remquo rootn
    scalbl?n? signbit significand [cr]?sqrt trunc carg cimag conj cproj creal canonicalize sincos
    [fd](add|sub|mul|div|fma|sqrt)
"""
_LIBRARY = {
    "assert, errno, locale, setjmp, signal, stdarg, stddef": """
        assert errno setlocale localeconv setjmp longjmp jmp_buf signal raise
        va_(arg|copy|end|list|start) offsetof unreachable NULL
    """,
    "complex, fenv, iso646, math": """
        complex imaginary fe(clear|raise|[gs]et|test)except(flag)? fe[gs]et(round|env|mode)
        feholdexcept feupdateenv and(_eq)? bitand bitor compl not(_eq)? x?or(_eq)? INFINITY NAN
        math_errhandling signgam
    """,
    "ctype, wctype": """
        isw?(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit) iswctype
        tow?(lower|upper) towctrans wctrans wctype
    """,
    "stdio": """
        v?(f|s|sn)?w?(printf|scanf) f?(get|put)w?(c|s|char) ungetw?c f(re)?open fclose fflush fread
        fwrite fseek ftell f[gs]etpos feof ferror fwide clearerr perror remove rename rewind
        setv?buf tmpfile tmpnam std(in|out|err) FILE EOF
    """,
    "stdlib, inttypes": """
        abort (l|ll|imax)?(abs|div) (m|c|re|aligned_)alloc free(_sized|_aligned_sized)? atexit
        (at_)?(quick_)?exit ato(f|i|l|ll) bsearch qsort getenv system s?rand memalignment
        (str|wcs)to(d|f|ld|u?l|u?ll|[iu]max) strfrom[dfl] mbr?len mbr?to(wc|c8|c16|c32) mbsinit
        (wc|c8|c16|c32)r?tomb mbsr?towcs wcsr?tombs btowc wctob
    """,
    "string, wchar": """
        w?mem(chr|cmp|cpy|ccpy|move|set|set_explicit)
        (str|wcs)(n?cat|r?chr|n?cmp|coll|n?cpy|c?spn|n?dup|error|ftime|n?len|pbrk|str|tok|xfrm)
    """,
    "time, threads, stdatomic, stdbit, stdckdint": r"""
        (asc|c|gm|local)time(_r)? clock difftime mktime time timegm timespec_get(res)? call_once
        (atomic|cnd|mtx|thrd|tss|stdc|ckd)_\w+ kill_dependency
    """,
}
_TAKEN = re.compile(
    "|".join(
        [
            *_KEYWORDS.split(),
            f"({'|'.join(_MATH.split())})[fl]?",
            *" ".join(_LIBRARY.values()).split(),
            r"(size|ptrdiff|wchar|wint|time|clock|fpos|double|float|l*div|u?int\w+)_t",
            r"(sg|FP|M|MATH|HUGE)_\w*",
        ]
    )
)


def is_taken(name: str) -> bool:
    """Return whether C, its standard library or the exported file has its own use for `name`."""
    return bool(_TAKEN.fullmatch(name))

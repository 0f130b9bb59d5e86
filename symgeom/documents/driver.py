"""`check`, as the list of its stages."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from symgeom.documents.answers import Step, answer
from symgeom.documents.reading import questions
from symgeom.errors import InputError

_MAX_WORKERS = 8  # each loads sympy anew


def check(
    path: str | os.PathLike[str],
    *,
    seconds: float = 6,
    progress: Callable[[int, int], None] | None = None,
    on_read: Callable[[int], None] | None = None,
) -> list[Step]:
    """Check each step of the displayed mathematics of a LaTeX or Markdown file.

    Parameters
    ----------
    path : path
        The paper. Its macros are expanded, and its ``\\input`` is followed within its folder.
    seconds : float
        The processor time for one attempt at a step, after which it is "undecided".
    progress : callable, optional
        Called with the number of steps that are done and the number of all steps.
    on_read : callable, optional
        Called before that, while the paper is read, with the number of steps found so far.

    Returns
    -------
    list of Step
        In the order of the paper.
    """
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"seconds is {seconds!r}. Give a positive number.")
    # Each thread only waits for a worker process, so that a slow step holds up no other.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_WORKERS))
    try:
        answers = []
        for question in questions(Path(path)):
            answers.append(pool.submit(answer, question, seconds))
            if on_read:
                on_read(len(answers))
        for done, _ in enumerate(as_completed(answers), 1):
            if progress:
                progress(done, len(answers))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [found.result() for found in answers]

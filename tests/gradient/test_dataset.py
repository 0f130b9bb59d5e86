import numpy as np
import pytest
import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient.dataset import covariates_of, points_of

COLUMNS = {"b": [3.0, 4.0], "other": [0.0, 0.0], "a": [1.0, 2.0]}
TABLES = {
    "mapping": lambda: COLUMNS,
    "records": lambda: np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS)),
    "pandas": lambda: pytest.importorskip("pandas").DataFrame(COLUMNS),
    "polars": lambda: pytest.importorskip("polars").DataFrame(COLUMNS),
    "arrow": lambda: pytest.importorskip("pyarrow").table(COLUMNS),
}


@pytest.mark.parametrize("read", [points_of, covariates_of])
@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_is_read_by_name(kind, read):
    assert read(TABLES[kind](), sp.symbols("a b"))[0].tolist() == [[1, 3], [2, 4]]


def test_a_name_that_two_columns_have_is_refused():
    frame = pytest.importorskip("pandas").DataFrame([[1, 2, 3]], columns=["a", "b", "a"])
    with pytest.raises(InputError, match="2 columns named 'a'"):
        points_of(frame, sp.symbols("a b"))

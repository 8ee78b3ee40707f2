"""pandas's own tests for an extension array."""

import pytest

from resalg import ResourceArray, Resources

pd = pytest.importorskip("pandas", "3.0")
base = pytest.importorskip("pandas.tests.extension.base")

from pandas.conftest import *  # noqa: E402, F403
from pandas.tests.extension.conftest import *  # noqa: E402, F403

from resalg.pandas import ResourcesDtype  # noqa: E402

A, B, C = map(Resources, ["cpus:1", "cpus:2; ports:[1-2]", "cpus:3; cpus(a):1; ports:[1-3]"])


def column(*values):
    return pd.array(list(values), dtype="resources")


@pytest.fixture
def dtype():
    return ResourcesDtype()


@pytest.fixture
def data():
    return (
        ResourceArray([f"cpus:{n + 1}; cpus(r{n}):1; ports:[{n}]" for n in range(10)])
        .to_pandas()
        .array
    )


@pytest.fixture
def data_missing():
    return column(None, A)


@pytest.fixture
def data_for_sorting():
    return column(B, C, A)


@pytest.fixture
def data_missing_for_sorting():
    return column(B, None, A)


@pytest.fixture
def data_for_grouping():
    return column(B, B, None, None, A, A, B, C)


class TestResources(base.ExtensionTests):
    def _supports_reduction(self, series, name):
        return name in ("sum", "count")

    def _cast_pointwise_result(self, name, obj, other, result):
        is_a_test = name in ("eq", "ne", "lt", "le", "gt", "ge")
        return result.astype("boolean") if is_a_test else result

    def test_in_numeric_groupby(self, data_for_grouping):
        """pandas expects only numbers to have sums."""
        sums = pd.Series(data_for_grouping).groupby([1, 1, 2, 2, 3, 3, 1, 4]).sum()
        assert sums.tolist() == [B + B + B, Resources(), A + A, C]

    @pytest.mark.xfail(raises=TypeError, strict=True, reason="a Resources is no one number")
    def test_plot_on_y_axis(self, plot_data):
        super().test_plot_on_y_axis(plot_data)

    def _get_expected_exception(self, name, obj, other):
        return None if name.strip("_") in ("add", "radd", "sub", "rsub") else TypeError

"""The feature table of `bench.timings`. Nothing is timed."""

import pytest

from bench import inputs
from bench.timings.__main__ import FEATURES, select_features
from bench.timings.feature import bind_command
from wasm_core import api


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)
def test_a_name_selects_one_feature_whose_sizes_differ_tenfold(feature):
    assert select_features([feature.name]) == [feature]
    assert feature.sizes[1] >= 10 * feature.sizes[0]


def test_an_unknown_name_is_refused():
    assert select_features([]) == FEATURES
    with pytest.raises(ValueError, match=r"'gaurd'.*guard-write"):
        select_features(["guard", "gaurd"])


def test_a_failed_command_is_not_timed(tmp_path):
    with pytest.raises(ChildProcessError, match="No such file"):
        bind_command("guard", tmp_path / "missing")()


def test_every_mixed_column_but_the_identifier_is_an_input():
    columns = api.call("data.preview", table=inputs.generate_mixed_table(2000))["columns"]
    assert [column["name"] for column in columns if column["kind"] == "skip"] == ["id"]

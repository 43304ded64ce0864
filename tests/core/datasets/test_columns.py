"""Stages 2 and 3 of reading: each column's type and role, and the label's classes."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.datasets.writing import write_columns
from wasm_core.api import InputError
from wasm_core.datasets.cell_parsing import DATES
from wasm_core.datasets.labelled_table import LabelledTable
from wasm_core.datasets.quantities import parse_quantities
from wasm_core.datasets.read_options import AmbiguityError, ReadOptions
from wasm_core.datasets.schema import Schema

ROW_COUNT = 200
RNG = np.random.default_rng(0)
MEASURES = RNG.normal(size=ROW_COUNT).round(3).tolist()
SPARSE_INTEGERS = RNG.choice(np.arange(10_000, 900_000), ROW_COUNT, replace=False).tolist()
WORDS = ["cash", "call", "home", "now", "lunch", "today", "the", "win"]


def read_column(cells, name="x", **options):
    data = write_columns(ROW_COUNT, **{name: cells}, group="abc", noise=MEASURES)
    return LabelledTable.read(data, ReadOptions(**options), "group")


def read_values(cells, **options):
    labelled = read_column(cells, **options)
    return parse_quantities(labelled.table, labelled.table.columns[0], labelled.notations[0]).values


def read_classes(cells, row_count=ROW_COUNT, overrides=None, **options):
    data = write_columns(row_count, x=MEASURES, group=cells)
    labelled = LabelledTable.read(data, ReadOptions(**options), "group", overrides)
    labelled.validate()
    return labelled.classes.names


@pytest.mark.parametrize(
    ("cells", "type_name", "kind"),
    [
        ([3], "number", "skip"),
        (["", "NA"], "empty", "skip"),
        ([1.5, "n/a", 2], "number", "number"),
        (["3 kg", "4.5 kg"], "number", "number"),
        ([*MEASURES[:50], *["<0.5"] * 99], "number", "number"),
        ([0, 1, 2, 0, 1, "3+"], "category", "category"),
        (["1st", "2nd", "3rd"], "category", "category"),
        (["4K", "8K", "1080p"], "category", "category"),
        (["<18", "18-24", "25-64", ">65"], "category", "category"),
        (["02134", 10001, "00501"], "category", "category"),
        (["1:23:45", "59:59"], "duration", "number"),
        (["2024-01-05", "2024-02-06"], "date", "number"),
        ([f"guest {i}x" for i in range(ROW_COUNT)], "category", "skip"),
        ([" ".join(RNG.choice(WORDS, 5)) for _ in range(ROW_COUNT)], "text", "text"),
        ([f"Shop on Main Street {i}" for i in range(40)], "category", "category"),
    ],
)
def test_types_and_roles_are_inferred(cells, type_name, kind):
    labelled = read_column(cells)
    assert (labelled.types[0].name, labelled.roles[0].kind) == (type_name, kind)


@pytest.mark.parametrize(
    ("name", "cells", "is_identifier"),
    [
        ("row", range(ROW_COUNT), True),
        ("", SPARSE_INTEGERS, True),
        ("ref", RNG.permutation(2 * ROW_COUNT), True),
        ("ref", [*range(1000, 1050), "", *range(1051, 1200)], True),
        ("ref", RNG.permutation(np.arange(ROW_COUNT) // 2), True),
        ("ref", [f"P{i // 2}" for i in range(ROW_COUNT)], True),
        ("mouse", np.repeat(np.arange(500, 700), RNG.integers(1, 4, ROW_COUNT)), True),
        ("animal", [f"A{i // 4}" for i in range(ROW_COUNT)], True),
        ("ref", [f"{i:,}" for i in range(900, 1100)], True),
        ("ref", [f"{i:03}" for i in range(ROW_COUNT)], True),
        ("Index", SPARSE_INTEGERS, False),
        ("Index", sorted(SPARSE_INTEGERS), True),
        ("No.", sorted(SPARSE_INTEGERS, reverse=True), True),
        ("ref", sorted((10**8 + i for i in SPARSE_INTEGERS), reverse=True), True),
        ("userid", SPARSE_INTEGERS, True),
        ("person", RNG.permutation(ROW_COUNT) // 4, True),
        ("patient_id", range(10), True),
        ("subject", [f"S{i}" for i in range(8)], True),
        ("subject", ["art", "biology", "history", "maths", "physics"], False),
        ("id", [f"{i}A" for i in range(ROW_COUNT)], True),
        ("id", [f"{i // 2}.{1 + i % 2}" for i in range(ROW_COUNT)], True),
        ("Id (mA)", MEASURES, False),
        ("userId", SPARSE_INTEGERS, True),
        ("Order no.", SPARSE_INTEGERS, True),
        ("subject", RNG.integers(40, size=ROW_COUNT), True),
        ("circulation", sorted(SPARSE_INTEGERS), False),
        ("Reynolds number", SPARSE_INTEGERS, False),
        ("Reynolds number", sorted(SPARSE_INTEGERS), False),
        ("refractive index", MEASURES, False),
        ("age", sorted(RNG.integers(18, 90, ROW_COUNT)), False),
        ("key", range(12), False),
    ],
)
def test_an_identifier_needs_more_than_a_name_or_an_order(name, cells, is_identifier):
    assert (read_column(cells, name).roles[0].kind == "skip") == is_identifier


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"kind": "abc", "size": [0.5, 1.5], "year": [2007, 2008, 2009]}, 0),
        ({"town": "abc", "size": [0.5, 1.5], "left": [0, 1]}, 2),
        ({"size": [0.5, 1.5], "Class": [1, 2, 3], "town": "abc"}, 1),
        ({"size": [0.5, 1.5], "grade": [3, 4, 5], "blank": [""]}, 1),
        ({"size": [0.5, 1.5], "grade": [3, 4, 5], "remarks": ["checked"]}, 1),
        ({"letter": "A", "size": [0.5, 1.5], "count": [3, 4, 5]}, 0),
    ],
)
def test_the_label_is_guessed(columns, label):
    assert LabelledTable.read(write_columns(**columns)).label_position == label


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.5", 1234.5),
        ("1 234", 1234),
        ("1,23,456", 123456),
        ("(12)", -12),
        ("12-", -12),
        ("−3", -3),
        ("$4.50", 4.5),
        ("007", 7),
        ("1e3", 1000),
        ("\uff11\uff12", 12),
        ("500K", 500_000),
        ("$1.2M", 1_200_000),
        ("< 0.5", 0.5),
        ("3e38", 3e38),
    ],
)
def test_spellings_of_numbers(text, value):
    assert read_values([*MEASURES[:40], text])[40] == value


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1:23:45", "2:30", "-0:00:01.5", "1 day, 0:00:02"], [5025, 150, -1.5, 86402]),
        (["14:30", "9:15:30", "18:00:00"], [52200, 33330, 64800]),
        (["14:30", "59:59", "5:00:00"], [870, 3599, 18000]),
        ([f"{i}{unit}" for i in range(1, 13) for unit in "ym"], [31_557_600, 2_629_800]),
        ([f"{i} {unit}" for i in range(1, 13) for unit in ("MWh", "mWh")], [1e6, 1e-3]),
        ([f"21/01/{day:02}" for day in range(1, 32)], [18628, 18629]),
        ([f"{day:02}/01/21" for day in range(1, 32)], [18628, 18629]),
        (["1h 30m", "45m", "PT2M3S", "0"], [5400, 2700, 123, 0]),
        (["12:05 AM", "12:05 pm", "1:00:01 PM"], [300, 43500, 46801]),
        ([f"{i} {unit}" for i in range(1, 13) for unit in ("g", "kg")], [1, 1000, 2, 2000]),
        ([f"{i} {unit}" for i in range(1, 13) for unit in ("min", "h")], [60, 3600]),
        (["1970-01-02", "3 Jan 1970", "January 4th, 1970", "1970-01-05T12:00:00Z"], [1, 2, 3, 4.5]),
        (["01/02/1970", "13/01/70"], [31, 12]),
        (["01/02/1970", "01/13/1970"], [1, 12]),
        (["01.02.1970", "02.01.1970"], [31, 1]),
    ],
)
def test_units_durations_and_dates_become_numbers(cells, values):
    assert read_values(cells)[: len(values)].tolist() == values


@given(
    st.dates(datetime.date(1000, 1, 1), datetime.date(2999, 12, 31)),
    st.sampled_from(["%Y-%m-%d", "%d %b %Y"]),
)
def test_dates_agree_with_python(date, date_format):
    assert (
        DATES["day-first"].parse(date.strftime(date_format)).value == (date - datetime.date(1970, 1, 1)).days
    )


def test_an_ambiguous_date_order_is_asked_for():
    with pytest.raises(AmbiguityError, match="--dates day-first"):
        read_values(["01/02/1970", "03/04/1970"])
    assert read_values(["01/02/1970", "03/04/1970"], dates="month-first")[0] == 1


@pytest.mark.parametrize("cell", ["about 3", "inf", "#DIV/0!", "3 kg", "10²", "1e39", "-1e999"])
def test_an_invalid_cell_among_numbers_is_named(cell):
    problem = "too large" if "1e" in cell else "not a number"
    with pytest.raises(InputError, match=f"Line 42, column 'x': '{cell}' is {problem}"):
        read_column([*MEASURES[:40], cell]).validate()


def test_credits_and_debits_have_opposite_signs():
    cells = [f"{amount}.5 {'CR' if amount % 2 else 'DR'}" for amount in range(40)]
    assert read_values(cells)[:4].tolist() == [0.5, -1.5, 2.5, -3.5]


@pytest.mark.parametrize(("subtotal", "classes"), [(6, ["a", "b"]), (7, ["Total", "a", "b"])])
def test_subtotal_rows_are_left_out_only_if_they_add_up(subtotal, classes):
    data = write_columns(x=[1, 2, 3, subtotal], group=["a", "b", "a", "Total"])
    assert sorted(LabelledTable.read(data + b"1,b\n", label="group").classes.names) == classes


def test_a_repeated_column_name_gets_a_note():
    data = write_columns(x=MEASURES, y="pq", group="abc").replace(b"y", b"x", 1)
    assert "repeats 'x'" in " ".join(LabelledTable.read(data, label="group").notes)


def test_a_second_currency_is_refused():
    with pytest.raises(InputError, match=r"Line 4, column 'x': '¥300' is not a number in \$"):
        read_column(["$1", "$2", "¥300"]).validate()


@pytest.mark.parametrize("classes", ["ab", (0, 1)])
def test_a_copy_of_the_label_is_left_out(classes):
    data = write_columns(group=classes, copy=classes, recoded="yx", other="pqq")
    labelled = LabelledTable.read(data, label="group")
    assert [role.kind for role in labelled.roles] == ["label", "skip", "category", "category"]
    assert [note.split()[1] for note in labelled.collect_notes() if "one to one" in note] == ["'recoded'"]


@pytest.mark.parametrize("first_row", ["pending,pending", "#VALUE!,", "kg,cm"])
def test_prediction_skips_a_subheader_only_if_training_had_one(first_row):
    data = write_columns(x=MEASURES, z=MEASURES[::-1], group="ab")
    new_data = f"x,z\n{first_row}\n1,1\n2,2\n".encode()
    with pytest.raises(InputError, match="Line 2, column 'x'"):
        LabelledTable.read(data).build_training_set(1).schema.read(new_data)
    schema = LabelledTable.read(data.replace(b"\n", b"\nkg,cm,\n", 1)).build_training_set(1).schema
    assert len(schema.read(new_data).inputs) == 2


def test_the_words_for_a_missing_value_can_be_set():
    cells = [*MEASURES[:40], *["pending"] * 20, -999]
    with pytest.raises(InputError, match=r"'pending' is not a number.*--missing"):
        read_column(cells).validate()
    assert np.isnan(read_values(cells, missing="Pending,-999")[:61]).sum() == 21


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["male"] * 30 + ["female"] * 28 + ["Male", "female."], ["female", "male"]),
        (["Yes", "Yes", "yes", "No", "No", "NO"], ["No", "Yes"]),
        (["Y", "Y", "y", "N", "N", "n"], ["N", "Y"]),
        (["AA", "Aa"] * 20 + ["aa"], ["AA", "Aa", "aa"]),
        ([*"abcdefghijABCDEFGHIJ"], [*"ABCDEFGHIJabcdefghij"]),
        (["None", "mild"] * 4 + ["NA", ""], ["None", "mild"]),
        (["EU", "NA", "SA"], ["EU", "NA", "SA"]),
        ([10, 9, "9.0", "007", "12345678901234567891"], ["007", "9", "10", "12345678901234567891"]),
        (["1.1", "1.9", "1.10", "1.11"], ["1.1", "1.10", "1.11", "1.9"]),
        (["2.50", "3.75"], ["2.50", "3.75"]),
        (["<b>", "=1+1"], ["<b>", "=1+1"]),
        (range(50), list(map(str, range(50)))),
    ],
)
def test_label_cells_are_parsed_as_classes(cells, names):
    assert read_classes(cells) == names


@pytest.mark.parametrize(
    ("cells", "option", "counts"),
    [
        (["CO", "Co", "Ni"], "spellings", {"merge": 2, "distinct": 3}),
        (["AaBb", "aabb", "AABB", "CCDD"], "spellings", {"merge": 2, "distinct": 4}),
        (["1.1", "1.10", "1.2"], "spellings", {"merge": 2, "distinct": 3}),
        (["EU", "APAC"] * 9 + ["NA"], "missing", {"NA": 2, "": 3}),
        (["Na", "K", "Ca", "Mg", "Fe", "Zn"], "missing", {"Na": 5, "": 6}),
        (["null", "alternative", "other"], "missing", {"null": 2, "": 3}),
    ],
)
def test_ambiguous_classes_are_asked_for(cells, option, counts):
    with pytest.raises(AmbiguityError, match=f"--{option}"):
        read_classes(cells)
    assert {value: len(read_classes(cells, **{option: value})) for value in counts} == counts


@pytest.mark.parametrize(
    "amounts",
    [RNG.normal(100, 20, 400).round(), RNG.integers(50, 120, 400), RNG.exponential(15, 400).round()],
)
def test_an_amount_is_a_label_only_if_selected_explicitly(amounts):
    with pytest.raises(AmbiguityError, match=r"continuous.*--categories group"):
        read_classes(amounts, 400)
    assert len(read_classes(amounts, 400, {"group": "category"})) == len(set(amounts))


@pytest.mark.parametrize(
    ("name", "cells", "options", "expected"),
    [
        ("x", ["582B", "4K", "1.5M", "2G"], {}, 582),
        ("file_size", ["582B", "4K", "1.5M"], {}, 582),
        ("x", ["582B", "4K", "1.5M"], {"suffixes": "bytes"}, 582),
        ("x", ["582B", "4K", "1.5M"], {"suffixes": "billions"}, 582e9),
        ("x", ["582B", "4K", "1.5B"], {"suffixes": "bytes"}, 582e9),
        ("x", ["$582B", "$4K", "$1.5M"], {}, 582e9),
        ("x", ["582B", "4K", "1.5M", "730"], {}, 582e9),
        ("x", ["582B", "125M"], {}, 582e9),
    ],
)
def test_the_suffix_b_is_bytes_or_billions(name, cells, options, expected):
    cells = [*cells, *(f"{size}M" for size in range(2, 40))]
    assert read_values(cells, name=name, **options)[0] == expected


@pytest.mark.parametrize("suffix", ["B", "b"])
def test_the_suffix_b_without_evidence_is_asked_about(suffix):
    with pytest.raises(AmbiguityError, match=f"582{suffix}.* --suffixes billions .* --suffixes bytes"):
        read_values([f"582{suffix}", "0", "1.5M", *(f"{size}K" for size in range(2, 40))])


def test_the_suffix_b_is_refused_at_prediction_if_training_had_no_evidence():
    schema = read_column(["1.5M", *(f"{size}K" for size in range(2, 40))]).build_training_set(1).schema
    with pytest.raises(InputError, match=r"582B.* is not a number"):
        schema.read(b"x,noise\n582B,0\n")


@pytest.mark.parametrize("template", ["{}/{}", "{} / {} mmHg", "{}x{}"])
def test_a_pair_gives_two_inputs(template):
    fields = np.random.default_rng(1).normal((125, 80), (15, 10), (ROW_COUNT, 2)).astype(int)
    inputs, _, _, schema = read_column([template.format(*pair) for pair in fields]).build_training_set(1)
    assert [feature.name for feature in schema.features] == ["noise", "x"]
    assert np.corrcoef(inputs[:, 1:].T, fields.T).diagonal(2) == pytest.approx([1, 1])
    assert Schema.restore(schema.describe()).features == schema.features

    encoded = schema.read(f"x,noise\n{schema.features[1].format_typical_cell('')},0\n120/900,0\n".encode())
    assert encoded.inputs[0, 1:] == pytest.approx([0, 0], abs=0.01)
    assert encoded.issues == [{"column": "x", "missing": 0, "unknown": 0, "out_of_range": 1}]
    with pytest.raises(InputError, match="is not a pair"):
        schema.read(b"x,noise\n120,0\n")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [f"{i}/2021" for i in range(100, 300)], "skip"),
        ("x", [f"{100 + i // 4}/{2020 + i % 4}" for i in range(ROW_COUNT)], "skip"),
        ("case no", [f"{i % 997}/{i % 89}" for i in SPARSE_INTEGERS], "skip"),
        ("x", ["20/20", "20/40", "20/200"], "category"),
    ],
)
def test_a_pair_may_be_an_identifier_or_a_category(name, cells, kind):
    assert read_column(cells, name).roles[0].kind == kind


@pytest.mark.parametrize("other_cell", ["1", "1 1/2", "9/4F", "4x2x3"])
def test_pairs_among_other_numerals_are_categories(other_cell):
    cells = [f"{numerator}/32" for numerator in range(1, 30)] + [other_cell] * 3
    assert read_column(cells).roles[0].kind == "category"


def test_a_mistyped_pair_is_refused():
    fields = np.random.default_rng(1).normal((125, 80), (15, 10), (ROW_COUNT - 1, 2)).astype(int)
    cells = [f"{first}/{second}" for first, second in fields]
    with pytest.raises(InputError, match=r"120//80.* is not a pair"):
        read_values([*cells, "120//80"])


def test_hexadecimal_codes_are_not_pairs():
    assert read_column([f"0x{code:02x}" for code in (*range(10), *range(16, 43))]).roles[0].kind == "category"


def test_a_decimal_rating_is_not_a_date():
    ratings = [tenths / 10 for tenths in range(51, 100)]
    assert read_values([f"{rating}/10" for rating in ratings])[: len(ratings)] == pytest.approx(ratings)


def test_flat_numbers_can_be_read_as_the_error_suggests():
    cells = [*range(1, 30), "12B", "14B", "16B"]
    with pytest.raises(AmbiguityError, match="--categories"):
        read_values(cells)
    data = write_columns(ROW_COUNT, flat=cells, group="abc")
    schema = (
        LabelledTable.read(data, ReadOptions(), "group", {"flat": "category"}).build_training_set(1).schema
    )
    assert "12B" in schema.features[0].values


def test_full_width_cells_show_their_date_order_and_currency():
    assert (
        read_column(["01\uff0f25\uff0f2024", "01\uff0f02\uff0f2024"]).notations[0].date_order == "month-first"
    )
    with pytest.raises(InputError, match=r"is not a number in \$"):
        read_values(["$5", "$6", "\uffe5700"])

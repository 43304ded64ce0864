"""`crtlab train`, `words`, `predict` and `export`."""

from argparse import ArgumentParser
from pathlib import Path

from crtlab.commands import (
    Action,
    add_model_output_option,
    add_output_file_option,
    add_setting_options,
    make_file_action,
)
from crtlab.terminal import format_table, print_message
from wasm_core.api import Result
from wasm_core.datasets.prediction_output import format_probabilities

MAX_LISTED_COLUMNS = 30


def format_comparison(result: Result, *extra_rows: Result, **measures: str) -> str:
    sizes = {"head_bytes": "Head bytes", "total_bytes": "All bytes"}
    headings = {"head": "Head", **sizes, **measures, "seconds": "Seconds"}
    return format_table(
        [*result["heads"], *(dict.fromkeys(headings) | row for row in extra_rows)], **headings
    )


def format_columns(columns: list[Result]) -> str:
    """In a wide table, the columns of plain numbers are only counted."""
    is_wide = len(columns) > MAX_LISTED_COLUMNS
    rows = [
        column
        | {
            "name": repr(column["name"]),
            "why": "; ".join(filter(None, (column["reason"], column["evidence"]))),
        }
        for column in columns
        if not (is_wide and column["kind"] == column["type"] == "number" and not column["reason"])
    ]
    table = format_table(rows, name="Column", type="Type", kind="Role", why="Why")
    return table + f"\nThe other {len(columns) - len(rows):,} columns are numbers." * (
        len(rows) < len(columns)
    )


def format_table_report(result: Result) -> str:
    is_guess = any(column["reason"] == "guessed" for column in result["columns"])
    summary = [
        f"{result['rows']:,} rows. The label is {result['label']!r}, with {result['classes']:,} classes.",
        *["That label is a guess; --label chooses another."] * is_guess,
        *result["notes"],
    ]
    baselines = (baseline | {"head": baseline["name"]} for baseline in result["baselines"])
    scores = format_comparison(
        result, *baselines, test_accuracy="Test accuracy", balanced_accuracy="Balanced"
    )
    return "\n\n".join([result["advice"], scores, "\n".join(summary), format_columns(result["columns"])])


def format_words_report(result: Result) -> str:
    controls = (control | {"head": control["control"]} for control in result["controls"])
    scores = format_comparison(result, *controls, perplexity="Perplexity", test_accuracy="Test accuracy")
    return (
        f"{result['words']:,} words and marks; a vocabulary of {result['classes']:,}, which misses "
        f"{result['unknown_share']:.1%} of the test. Frequencies alone have a perplexity of "
        f"{result['frequency_perplexity']:,.1f}.\n\n"
        f"{scores}\n\n"
        f"{result['advice']} {result['controls_finding']}"
    ).rstrip()


def format_labels(result: Result) -> str:
    if "accuracy" in result:
        print_message(f"{result['accuracy']:.1%} agree with the table’s own labels.")
    if "class_probabilities" not in result:
        return "\n".join(result["labels"])
    rows = zip(result["labels"], format_probabilities(result["class_probabilities"]), strict=True)
    lines = (["prediction", *result["classes"]], *([label, *row] for label, row in rows))
    return "\n".join(map("\t".join, lines))


def define_train(parser: ArgumentParser) -> Action:
    parser.add_argument("table", type=Path, metavar="TABLE")
    add_model_output_option(parser)
    add_setting_options(parser, "data.train")
    return make_file_action("data.train", ["table"], "model", format_table_report)


def define_words(parser: ArgumentParser) -> Action:
    parser.add_argument("text", type=Path, metavar="TEXT")
    add_model_output_option(parser)
    add_setting_options(parser, "data.words")
    return make_file_action("data.words", ["text"], "model", format_words_report)


def define_predict(parser: ArgumentParser) -> Action:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("table", type=Path, metavar="TABLE", help="For a word model, lines to continue.")
    add_output_file_option(parser, "FILE", "Also write the predictions here, as CSV.")
    add_setting_options(parser, "data.predict")
    return make_file_action("data.predict", ["model", "table"], "csv", format_labels)


def define_export(parser: ArgumentParser) -> Action:
    parser.add_argument("model", type=Path, metavar="MODEL")
    add_output_file_option(parser, "FILE", "The file to write.", required=True)
    add_setting_options(parser, "data.export")
    return make_file_action(
        "data.export",
        ["model"],
        "file",
        lambda result: f"Wrote {result['bytes']:,} bytes of {result['format']}.",
    )

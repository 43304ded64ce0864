"""`crtlab modmul`, `calc` and `train-cell`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from crtlab.commands import (
    Action,
    add_output_file_option,
    add_setting_options,
    print_result,
    run_route,
)
from crtlab.files import check_output_path, write_atomically
from wasm_core.api import Result


def allow_leading_minus(parser: ArgumentParser) -> None:
    """Accept arguments such as `-(1/3)` as positional. argparse has no public option for this."""
    parser._negative_number_matcher = re.compile(r"-+[^-a-z]")


def format_answer(result: Result) -> str:
    return result["result"] or result["fault"]


def define_modmul(parser: ArgumentParser) -> Action:
    allow_leading_minus(parser)
    parser.add_argument("a", metavar="A", help="Up to 4,096 bits: decimal, 0x…, 0b…, or like 2^64+1.")
    parser.add_argument("b", metavar="B", help="The other factor. Either may be negative.")
    parser.add_argument("p", metavar="P", help="The modulus, from 2 up to 2,048 bits.")
    parser.add_argument("--model", type=Path, help="A cell from train-cell, instead of the shipped one.")
    add_setting_options(parser, "arithmetic.modmul", exclude=["a", "b", "p"])

    def run(options: Namespace) -> None:
        model = options.model and options.model.read_bytes()
        print_result(
            options, run_route("arithmetic.modmul", options, model=model, watch=False), format_answer
        )

    return run


def define_calc(parser: ArgumentParser) -> Action:
    allow_leading_minus(parser)
    parser.add_argument("expression", metavar="EXPRESSION", help='Quoted, such as "-(1/3 + 0.25) * 12".')
    add_setting_options(parser, "arithmetic.calc", exclude=["expression"])
    return lambda options: print_result(
        options, run_route("arithmetic.calc", options, watch=False), format_answer
    )


def define_train_cell(parser: ArgumentParser) -> Action:
    add_output_file_option(parser, "MODEL", "Where to write the cell.", required=True)
    add_setting_options(parser, "arithmetic.train_cell")

    def run(options: Namespace) -> None:
        check_output_path(options.out)
        result = run_route("arithmetic.train_cell", options)
        write_atomically(options.out, result["model"])
        print_result(options, result, format_training_report)

    return run


def format_training_report(result: Result) -> str:
    outcome = (
        "proved exact at every width" if result["proved"] else "not exact: try another seed, or more steps"
    )
    return f"{result['parameters']:,} parameters. The weights of step {result['checkpoint']:,} are {outcome}."

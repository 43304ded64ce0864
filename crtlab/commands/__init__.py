"""One module for each family of commands. This module connects a command to a route."""

import dataclasses
import json
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from crtlab.files import check_output_path, parse_output_path, write_atomically
from crtlab.terminal import print_message, print_output
from wasm_core import api
from wasm_core.errors import InputError

# An action returns the exit status, or None for 0.
type Action = Callable[[Namespace], int | None]
# Formats a route's result for the terminal.
type Formatter = Callable[[Any], str]


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON, for programs.")


def add_output_file_option(
    parser: ArgumentParser, metavar: str, help_text: str, *, required: bool = False
) -> None:
    def parse_argument(text: str) -> Path:
        try:
            return parse_output_path(text)
        except InputError as error:  # argparse would replace the message of a ValueError
            raise ArgumentTypeError(str(error).removesuffix(".")) from error

    parser.add_argument("--out", type=parse_argument, metavar=metavar, required=required, help=help_text)


def add_model_output_option(parser: ArgumentParser) -> None:
    add_output_file_option(parser, "MODEL", "Write the model here, as safetensors.")


def add_setting_options(parser: ArgumentParser, route: str, *, exclude: Sequence[str] = ()) -> None:
    """Add an option for each of the route's settings, and `--json`."""
    for field in dataclasses.fields(api.settings_of(route)):
        control = field.metadata["control"]
        if field.name not in exclude:
            choices = f" One of {', '.join(map(str, control.choices))}." if control.choices else ""
            help_text = f"{control.help}{choices} Default: {field.default or json.dumps(field.default)}."
            parser.add_argument(
                f"--{field.name.replace('_', '-')}",
                action=BooleanOptionalAction if field.type is bool else "store",
                default=SUPPRESS,
                help=help_text.replace("%", "%%"),
            )
    add_json_option(parser)


class ProgressPrinter:
    """Prints a line on standard error for each tenth of a job."""

    def __init__(self) -> None:
        self.printed_decile = 0

    def update(self, stage: str, fraction: float) -> None:
        if self.printed_decile < (decile := int(10 * fraction)) < 10:
            self.printed_decile = decile
            print_message(f"{fraction:4.0%} {stage}".rstrip())


def run_route(route: str, options: Namespace, **attachments: Any) -> Any:
    """Run `route` with the options that are its settings, and print its progress on standard error."""
    setting_names = {field.name for field in dataclasses.fields(api.settings_of(route))}
    settings = {name: value for name, value in vars(options).items() if name in setting_names}
    printer = ProgressPrinter()
    for result in api.steps(route, settings, **attachments):
        printer.update(result.get("stage", ""), result.get("progress", 0))
    if "notice" in result:
        print_message(result["notice"])
    return result


def print_result(options: Namespace, result: Any, format_result: Formatter) -> None:
    """Print the formatted result, or with `--json` every value that is not bytes."""
    if options.json:
        print_output(json.dumps({key: item for key, item in result.items() if not isinstance(item, bytes)}))
    else:
        print_output(format_result(result))


def make_file_action(route: str, input_names: list[str], output_key: str, format_result: Formatter) -> Action:
    """Attach the files that the options `input_names` name, and write `result[output_key]` to `--out`."""

    def run(options: Namespace) -> None:
        paths = {name: path for name in input_names if (path := getattr(options, name))}
        if options.out:
            check_output_path(options.out, *paths.values())
        result = run_route(route, options, **{name: path.read_bytes() for name, path in paths.items()})
        if options.out:
            write_atomically(options.out, result[output_key], *paths.values())
        summary = {key: item for key, item in result.items() if key not in ("curves", "details")}
        print_result(options, summary, format_result)

    return run

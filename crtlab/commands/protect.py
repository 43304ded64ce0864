"""`crtlab protect`."""

from argparse import ArgumentParser
from pathlib import Path

from crtlab.commands import (
    Action,
    add_output_file_option,
    add_setting_options,
    make_file_action,
)
from wasm_core.api import Result


def format_report(result: Result) -> str:
    lines = [
        f"Moduli {','.join(map(str, result['moduli']))}: "
        f"{result['weights']:,} weights in {result['bytes']:,} bytes.",
        f"No sum can leave ±{result['bound']:,}. The distance is {result['distance']}. Channels that may be "
        f"killed: {result['distance'] - 1}; wrong and corrected: {result['corrects']}; "
        f"wrong and never missed: {result['detects']}.",
        *(f"Residues repaired mod {modulus}: {count:,}." for modulus, count in result["mended"].items()),
    ]
    if "changed" in result:
        lines.append(f"Rounding changes the label of {result['changed']:,} of {result['rows']:,} rows.")
    return "\n".join(lines)


def define_protect(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="A table or 2-D model, or a protected one to repair."
    )
    add_output_file_option(parser, "MODEL", "The file to write.", required=True)
    parser.add_argument("--table", type=Path, help="Rows on which to compare it with the original.")
    add_setting_options(parser, "faults.protect")
    return make_file_action("faults.protect", ["model", "table"], "model", format_report)

"""`crtlab compress`: a whole checkpoint to a directory, or one layer's file to a model file."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from crtlab.commands import Action, ProgressPrinter, add_setting_options, print_result, run_route
from crtlab.extras import require_torch_extra
from crtlab.files import (
    check_output_directory,
    check_output_path,
    interrupt_on_sigterm,
    parse_output_path,
    write_atomically,
)
from crtlab.layer_files import list_shards, read_layer_file
from crtlab.terminal import format_table, print_message
from wasm_core.compression.scoring import MethodScore, describe_better_baseline, describe_excess_bits
from wasm_core.datasets.decoding import transcode_to_utf8
from wasm_core.errors import InputError
from wasm_core.routes.data.compress import CompressResult, CompressSettings

if TYPE_CHECKING:
    from crtlab.torch.pretrained import CheckpointReport

LAYER_FILE_SUFFIXES = (".safetensors", ".npy", ".npz", ".json", ".bin", ".pt", ".pth")
LAYER_OPTIONS = ("activations", "tensor", "bias", "transposed", "coprime", "moduli")


def format_scores(score: MethodScore, baselines: list[MethodScore]) -> str:
    rows = [{**row, "agreement": f"{row['agreement']:.1%}"} for row in (score, *baselines)]
    return format_table(
        rows,
        method="Method",
        bytes="Bytes",
        bits="Bits per weight",
        divergence="Divergence, nats",
        agreement="Top-1 agreement",
    )


def format_saving(original_bytes: int, byte_count: int) -> str:
    return f"{original_bytes:,} bytes to {byte_count:,}, {original_bytes / byte_count:.2f}× smaller"


def format_layer_report(result: CompressResult) -> str:
    lines = [
        result["verdict"],
        f"{result['tensor']}: {result['classes']:,} classes from {result['width']:,} inputs, "
        f"{'with' if result['has_bias'] else 'without'} a bias: "
        f"{format_saving(result['original_bytes'], result['bytes'])}.",
        f"Moduli: {', '.join(map(str, result['moduli']))}." if result["moduli"] else "",
        f"On {result['held_out_samples']:,} {result['measured_on']}:\n",
        format_scores(result, result["baselines"]),
    ]
    return "\n".join(filter(None, lines))


def format_checkpoint_report(report: CheckpointReport, requested_bits: float) -> str:
    layers = "Tied embedding and output layer" if report["tied"] else "Embedding and output layer"
    has_omissions = report["omitted_bytes"] > 0.01 * report["original_checkpoint_bytes"]
    lines = [
        describe_better_baseline(report, report["baselines"]),
        describe_excess_bits(report, requested_bits),
        f"{layers}, {report['classes']:,} × {report['width']:,}: "
        f"{format_saving(report['original_bytes'], report['bytes'])}.",
        f"Checkpoint: {format_saving(report['original_checkpoint_bytes'], report['checkpoint_bytes'])}.",
        f"{report['omitted_bytes']:,} bytes of that saving are tensors that the model does not use."
        if has_omissions
        else "",
        f"The whole model, on {report['held_out_tokens']:,} {report['measured_on']}:\n",
        format_scores(report, report["baselines"]),
    ]
    return "\n".join(filter(None, lines))


def compress_layer_file(options: Namespace) -> None:
    if options.text:
        raise InputError("--text needs a whole model: give its directory or its Hugging Face name.")
    paths = list_shards(Path(options.model))
    input_paths = [Path(options.model), *paths, *filter(None, [options.activations])]
    output_path = None if options.out is None else parse_output_path(options.out)
    if output_path:
        check_output_path(output_path, *input_paths)
    attachments = {
        "layer": read_layer_file(paths, getattr(options, "tensor", ""), getattr(options, "bias", ""))
    }
    if options.activations:
        attachments["activations"] = options.activations.read_bytes()
    result = run_route("data.compress", options, **attachments)
    if output_path:
        write_atomically(output_path, result["model"], *input_paths)
    print_result(options, result, format_layer_report)


def compress_whole_model(options: Namespace) -> None:
    if name := next((name for name in LAYER_OPTIONS if getattr(options, name, None)), None):
        raise InputError(f"--{name} applies to a layer's file, and {options.model} is not a file.")
    settings = CompressSettings.parse(
        {name: value for name, value in vars(options).items() if name in ("bits", "seed")}
    )
    try:
        require_torch_extra("torch", "transformers")
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from error
    output_directory = None if options.out is None else Path(options.out)
    if output_directory:
        check_output_directory(output_directory)
    text = transcode_to_utf8(options.text.read_bytes()).decode() if options.text else None
    print_message(f"Loading {options.model}")
    from crtlab.torch.pretrained import compress_checkpoint

    with interrupt_on_sigterm():
        report = compress_checkpoint(
            options.model, output_directory, settings.bits, text, settings.seed, ProgressPrinter().update
        )
    print_result(options, report, lambda _: format_checkpoint_report(report, settings.bits))


def run_compress(options: Namespace) -> None:
    path = Path(options.model)
    if not path.is_dir() and (os.path.lexists(path) or path.suffix in LAYER_FILE_SUFFIXES):
        compress_layer_file(options)
    elif path.is_dir() or not (path.is_absolute() or options.model.startswith(".") or len(path.parts) > 2):
        compress_whole_model(options)
    else:  # a mistyped path is not sent to Hugging Face as a name
        raise InputError(f"{options.model}: No such file or directory")


def define_compress(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="A Hugging Face name or directory; or one layer, as safetensors, a shard index, npy or npz.",
    )
    parser.add_argument(
        "--out", metavar="PATH", help="A new directory for a whole model, or a file for one layer."
    )
    parser.add_argument(
        "--text",
        type=Path,
        metavar="FILE",
        help="Calibrate a whole model on this text, not on its own samples.",
    )
    parser.add_argument("--activations", type=Path, metavar="FILE", help="Samples of one layer's inputs.")
    add_setting_options(parser, "data.compress")
    return run_compress

"""`crtlab guard` and `crtlab repair`."""

import dataclasses
import errno
import json
import shlex
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NotRequired, TypedDict

from crtlab import guarded_files
from crtlab.commands import Action, add_json_option, add_output_file_option
from crtlab.files import TEMPORARY_PREFIX, interrupt_on_sigterm
from crtlab.guarded_files import get_guard_path, has_guard
from crtlab.terminal import print_message, print_output
from wasm_core.errors import InputError
from wasm_core.models.guard_inspection import Inspection
from wasm_core.progress import Task, run_to_completion

EXIT_UNGUARDED, EXIT_DAMAGE = 2, 3
EXIT_STATUSES = {
    **dict.fromkeys(("written", "rewritten", "unchanged", "intact", "repaired"), 0),
    **dict.fromkeys(("unguarded", "failed"), EXIT_UNGUARDED),
    **dict.fromkeys(("refused", "missing", "repairable", "unrepairable", "different"), EXIT_DAMAGE),
}
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
PROGRESS_INTERVAL_SECONDS = 1
MAX_LISTED_TENSORS = 40


class FileReport(TypedDict):
    """One file's outcome. After an inspection, `--json` adds the fields of `Inspection`."""

    path: str
    status: str
    message: str
    guard_bytes: NotRequired[int]


type Outcome = tuple[FileReport, Inspection | None]


def run_task[Value](task: Task[Value], label: str) -> Value:
    """Run `task`, and print its progress on standard error at most once a second."""
    last_print_time = time.monotonic()

    def print_progress(fraction: float) -> None:
        nonlocal last_print_time
        if fraction < 1 and time.monotonic() - last_print_time >= PROGRESS_INTERVAL_SECONDS:
            last_print_time = time.monotonic()
            print_message(f"{fraction:4.0%} {label}")

    return run_to_completion(task, print_progress)


@contextmanager
def report_interruption(output_path: Path) -> Iterator[None]:
    """Say that an interrupted or failed write of `output_path` changed no file."""
    try:
        with interrupt_on_sigterm():
            yield
    except KeyboardInterrupt:
        print_message(f"crtlab: Interrupted while writing {output_path}. No file is left half-written.")
        raise
    except OSError as error:
        if error.errno in (*DISK_FULL_ERRNOS, errno.EFBIG):
            error.strerror = f"{error.strerror}. It was not written, and no existing file was changed."
        raise


def report_temporary_files(directories: set[Path]) -> None:
    for path in sorted(path for directory in directories for path in directory.glob(f"{TEMPORARY_PREFIX}*")):
        print_message(
            f"{path} is the partial output of a killed run. Delete it, unless that run is still in progress."
        )


def escape_line_feeds(name: str) -> str:
    return name.replace("\n", r"\n")


def is_modified_after(path: Path, guard_path: Path) -> bool:
    """Bit rot leaves a file's modification time unchanged, and a deliberate change does not."""
    return path.stat().st_mtime_ns > guard_path.stat().st_mtime_ns


def describe_size(inspection: Inspection) -> str:
    difference = inspection.size - inspection.expected_size
    if inspection.is_shifted:
        return f" Bytes {'inserted' if difference > 0 else 'deleted'}: {abs(difference):,}."
    return f" It has {inspection.size:,} bytes, not {inspection.expected_size:,}." if difference else ""


def describe_tensors(path: Path, inspection: Inspection) -> list[str]:
    lines = ["  the safetensors header"] if inspection.is_header_damaged else []
    # Tensors that are past repair come first, so that the limit never hides them behind the others.
    tensors = sorted(inspection.tensors, key=lambda tensor: tensor.is_repairable)
    for tensor in tensors[:MAX_LISTED_TENSORS]:
        verdict = "repairable" if tensor.is_repairable else "past repair"
        lines.append(f"  {escape_line_feeds(tensor.name)}: {verdict}")
    if len(tensors) > MAX_LISTED_TENSORS:
        lines.append(f"  and {len(tensors) - MAX_LISTED_TENSORS:,} more tensors, which --json lists")
    if not lines and inspection.status == "unrepairable" and path.suffix == ".safetensors":
        lines.append("  Its header cannot be restored, so the damaged tensors cannot be named.")
    return lines


def describe_inspection(path: Path, guard_path: Path, inspection: Inspection, repair_summary: str) -> str:
    """`repair_summary` is the sentence that follows the verdict."""
    verdicts = {
        "intact": "intact.",
        "repairable": f"damaged. Bytes to correct: {inspection.corrected_bytes:,}.",
        "unrepairable": "damaged past repair.",
        "different": f"does not resemble what {guard_path} guards. The guard belongs to another file or to "
        "an older version of this one, or the file has been overwritten.",
    }
    lines = [f"{verdicts[inspection.status]}{describe_size(inspection)} {repair_summary}".rstrip()]
    lines += describe_tensors(path, inspection)
    if inspection.status == "repairable" and not inspection.is_similar:
        lines.append("Little of it resembles the guarded bytes, so the guard may belong to another file.")
    is_newer = is_modified_after(path, guard_path)
    if not inspection.has_original or (inspection.status == "repairable" and is_newer):
        if is_newer:
            lines.append("It was modified after its guard was written.")
        lines.append("If the change was deliberate, the guard is for an older version: see `guard --force`.")
    if not inspection.is_guard_intact:
        lines.append(f"{guard_path} is itself damaged. Run `crtlab guard` on the intact file to rewrite it.")
    return "\n".join(lines)


def check_file(path: Path) -> Outcome:
    guard_path = get_guard_path(path)
    if not has_guard(path):
        return {
            "path": str(path),
            "status": "unguarded",
            "message": "has no guard, so it was not checked.",
        }, None
    inspection = run_task(guarded_files.inspect_path(path, guard_path), f"checking {path}")
    command = f"`crtlab repair {shlex.quote(str(path))} --out FILE` writes the original."
    advice = command if inspection.status == "repairable" else ""
    message = describe_inspection(path, guard_path, inspection, advice)
    return {"path": str(path), "status": inspection.status, "message": message}, inspection


def guard_file(path: Path, force: bool) -> Outcome:
    guard_path, status, expected_digest = get_guard_path(path), "written", None
    if has_guard(path) and not force:
        with guarded_files.open_guard(guard_path) as guard:
            if not run_task(guarded_files.matches_guard(path, guard), f"checking {path}"):
                message = (
                    f"disagrees with {guard_path}, which was not replaced. The file is damaged, or the guard "
                    "belongs to another file or an older version. --check says more; "
                    f"`crtlab guard {shlex.quote(str(path))} --force` replaces it."
                )
                return {"path": str(path), "status": "refused", "message": message}, None
            status, expected_digest = (
                "unchanged" if guard.verify_checksums() else "rewritten",
                guard.header.digest,
            )
    if status != "unchanged":
        with report_interruption(guard_path):
            run_task(guarded_files.create_guard(path, expected_digest), f"guarding {path}")
    size, guard_bytes = path.stat().st_size, guard_path.stat().st_size
    verb = {"written": "wrote", "rewritten": "intact; rewrote the damaged", "unchanged": "intact; kept"}[
        status
    ]
    overhead = f"{guard_bytes / size:.2%} of the file" if size > guard_bytes else f"the file has {size:,}"
    message = f"{verb} {guard_path} ({guard_bytes:,} bytes; {overhead if size else 'the file is empty'})."
    return {"path": str(path), "status": status, "message": message, "guard_bytes": guard_bytes}, None


def process_directory_entry(path: Path, options: Namespace) -> Outcome:
    """An error in one file of a directory does not stop the others, unless the disk is full."""
    guard_path = get_guard_path(path)
    try:
        if has_guard(path):
            # Another program's file may have this suffix. It must be neither replaced nor called a guard.
            with guarded_files.open_guard(guard_path):
                if not path.exists():
                    message = (
                        f"is missing, but has a guard. If it was removed on purpose, delete {guard_path}."
                    )
                    return {"path": str(path), "status": "missing", "message": message}, None
        guarded_files.open_regular_file(path).close()
        if options.check:
            return check_file(path)
        # Accepting one file's deliberate change must not discard the guard of another that is damaged.
        force = options.force and has_guard(path) and is_modified_after(path, guard_path)
        return guard_file(path, force)
    except InputError as error:
        message = str(error)
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            raise
        message = f"{error.filename or path}: {error.strerror}"
    return {"path": str(path), "status": "failed", "message": message}, None


def print_outcomes(outcomes: Iterator[Outcome], options: Namespace) -> int:
    """Print each outcome as it arrives, and return the highest exit status."""
    reports, exit_status = [], 0
    for report, inspection in outcomes:
        reports.append({**(dataclasses.asdict(inspection) if inspection else {}), **report})
        exit_status = max(exit_status, EXIT_STATUSES[report["status"]])
        if not options.json:
            print_output(f"{escape_line_feeds(report['path'])}: {report['message']}")
    if options.json:
        print_output(json.dumps({"files": reports}))
    return exit_status


def check_input_file(path: Path) -> None:
    guarded_files.open_regular_file(path).close()
    if path.suffix == guarded_files.GUARD_SUFFIX and path.with_suffix("").exists():
        raise InputError(f"{path} is a guard. Name the file that it guards: {path.with_suffix('')}.")


def run_guard(options: Namespace) -> int:
    path: Path = options.path
    if path.is_dir():
        if not (paths := guarded_files.list_files(path)):
            raise InputError(f"{path} has no files, other than hidden ones.")
        report_temporary_files({entry.parent for entry in paths})
        return print_outcomes((process_directory_entry(entry, options) for entry in paths), options)
    check_input_file(path)
    if options.check and not has_guard(path):
        raise InputError(f"{path} has no guard: there is no {get_guard_path(path)}.")
    report_temporary_files({path.parent})
    return print_outcomes(
        iter([check_file(path) if options.check else guard_file(path, options.force)]), options
    )


def run_repair(options: Namespace) -> int:
    path: Path = options.file
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name one file: `crtlab guard --check` lists damaged ones.")
    check_input_file(path)
    if not options.guard and not has_guard(path):
        raise InputError(f"{path} has no guard: there is no {get_guard_path(path)}. See --guard.")
    guard_path = options.guard or get_guard_path(path)
    report_temporary_files({options.out.parent})
    with report_interruption(options.out):
        inspection = run_task(guarded_files.repair_path(path, guard_path, options.out), f"repairing {path}")
    summary = (
        f"Wrote the original to {options.out}; its SHA-256 matches."
        if inspection.has_original
        else "Nothing was written."
    )
    report = FileReport(
        path=str(path),
        status="repaired" if inspection.status == "repairable" else inspection.status,
        message=describe_inspection(path, guard_path, inspection, summary),
    )
    return print_outcomes(iter([(report, inspection)]), options)


def define_guard(parser: ArgumentParser) -> Action:
    parser.add_argument("path", type=Path, metavar="PATH", help="Any file, or a directory of them.")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check", action="store_true", help="Write nothing, and exit with 3 if there is damage."
    )
    mode.add_argument(
        "--force",
        action="store_true",
        help="Replace a guard that disagrees with its file. In a directory, only if the file is newer.",
    )
    add_json_option(parser)
    return run_guard


def define_repair(parser: ArgumentParser) -> Action:
    parser.add_argument("file", type=Path, metavar="FILE", help="The damaged file. It is never altered.")
    add_output_file_option(parser, "FILE", "Write the original here.", required=True)
    parser.add_argument("--guard", type=Path, metavar="GUARD", help="The guard. Default: FILE.guard.")
    add_json_option(parser)
    return run_repair

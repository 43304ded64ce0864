"""Output files: validated before the work starts, and written atomically."""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wasm_core.errors import InputError

TEMPORARY_PREFIX = ".crtlab-"


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that temporary files are deleted. Only the main thread may enter this."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def parse_output_path(path: str | os.PathLike[str]) -> Path:
    """The path of an output file. `Path` alone would turn the directory "name/" into the file "name"."""
    text = os.fspath(path)
    if os.path.split(text)[1] in ("", os.curdir, os.pardir):
        raise InputError(f"{text or os.curdir} names a directory, but the output is a file. Add a file name.")
    return Path(text)


def check_output_path(path: Path, *input_paths: Path) -> None:
    """Raise `InputError` if `path` cannot be written, or is one of `input_paths`. Call it early."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no directory {target.parent}.")
    with suppress(FileNotFoundError):
        target.lstat()  # raises if the name is too long, which `exists` does not
    if (path.exists() or os.path.lexists(target)) and not target.is_file():
        raise InputError(f"{path} cannot be written: it is not a regular file.")
    if is_standard_stream(target):
        raise InputError(f"{path} cannot be written: this command's own output is redirected to it.")
    if target.exists() and any(other.exists() and target.samefile(other) for other in input_paths):
        raise InputError(f"{path} is an input, so it will not be overwritten. Choose another name.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path} cannot be written: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {target.parent}: {error.strerror}.") from error


def is_standard_stream(path: Path) -> bool:
    """Whether `path` is open as standard output or error. Replacing it would discard that stream's file."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return True
    return False


def copy_permissions(source: Path, destination: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # an unprivileged user may set only a group of their own
            os.chown(destination, -1, source.stat().st_gid)
            os.chown(destination, source.stat().st_uid, -1)
    shutil.copymode(source, destination)


@contextmanager
def open_atomically(path: Path, *input_paths: Path, follow_symlinks: bool = True) -> Iterator[BinaryIO]:
    """A seekable file that replaces `path` when the block ends. After an exception, `path` is unchanged.

    An existing file keeps its mode and, where permitted, its owner. Unless `follow_symlinks`, a symbolic link
    is itself replaced, and its target is unchanged.
    """
    if follow_symlinks or not path.is_symlink():
        check_output_path(path, *input_paths)
        target = path.resolve()
    else:
        target = path
    try:
        # The directory's mode is 0700, so the contents stay private until their own mode is set.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=TEMPORARY_PREFIX) as temporary_directory:
            temporary_path = Path(temporary_directory) / "output"
            with temporary_path.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists() and not target.is_symlink():
                copy_permissions(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write() names no file
        raise


def write_atomically(path: Path, data: bytes, *input_paths: Path) -> None:
    with open_atomically(path, *input_paths) as file:
        file.write(data)


def check_output_directory(path: Path) -> None:
    """Raise `InputError` unless `path` can be created, or is an empty directory. Call it early."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be created: there is no directory {target.parent}.")
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists and is not an empty directory. Remove it, or choose another name.")
    if target == Path.cwd() or target.is_mount():
        raise InputError(f"{path} cannot be replaced. Name a new directory inside it.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be created: {target.parent}: {error.strerror}.") from error


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """A directory that becomes `path` when the block ends. After an exception, `path` is unchanged."""
    check_output_directory(path)
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=TEMPORARY_PREFIX) as temporary_directory:
        (temporary_path := Path(temporary_directory) / "output").mkdir()
        yield temporary_path
        for file_path in temporary_path.iterdir():
            if file_path.is_file():
                with file_path.open("r+b") as file:
                    os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
            target.rmdir()
        temporary_path.rename(target)

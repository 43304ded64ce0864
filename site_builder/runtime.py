"""Build the browser's Python runtime: Pyodide, third-party wheels, our packages and the kernels.

Code is split into one archive per package or sub-package, named by its import path, so that
`static/runtime/importer.py` can fetch each on first import.
"""

import gzip
import re
import shutil
from collections import defaultdict
from collections.abc import Container
from pathlib import Path, PurePosixPath

from shaders import emit
from site_builder import archives, bytecode, snapshot
from site_builder.archives import Files, compress, create_zip, read_archives
from site_builder.tools import download_browser_wheels, install_npm_packages, print_progress
from wasm_core.backends.native_cache import get_or_build
from wasm_core.source_tree import ROOT, list_files

REQUIREMENTS = Path(__file__).with_name("browser-requirements.txt")
PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm")
STDLIB_ARCHIVE = "python_stdlib.zip"
PACKED_LIBRARY = "python_stdlib.packed"  # gzip, with an extension that no host decompresses in transit
STREAMED_FILES = ("pyodide.asm.wasm", PACKED_LIBRARY, *snapshot.FILE_NAMES)  # counted in the loading progress
ARCHIVE_DIRECTORY = "archives"
SPLIT_BY_SUBPACKAGE = ("numpy", "wasm_core")
EXCLUDED_PATH_PATTERN = re.compile(
    r"/tests?/|_tests\.|^numpy/(f2py|_pyinstaller|random/_examples|conftest)|^shaders/emit/|/native_"
    r"|lapack_lite|^onnx/(?!onnx_ml_pb2|__init__)|^asyncio/(windows_|proactor_|tools)|/__main__\."
)
EMPTY_FILES = dict.fromkeys(
    (
        "onnx/__init__.py",  # only its protobuf classes are used, not what this file imports
        "google/__init__.py",  # absent from the wheel
        "numpy/_core/_add_newdocs.py",  # these two only attach docstrings
        "numpy/_core/_add_newdocs_scalars.py",
    ),
    b"",
)
# Only reading a workbook imports any of these, so they are neither preloaded nor cached for offline use.
LAZY_STDLIB_MODULES = """
    _pydatetime _pyio _pyrepl argparse bdb cmd code compileall configparser cProfile ctypes doctest email
    filecmp fileinput ftplib gettext html http imaplib ipaddress mailbox mimetypes modulefinder
    multiprocessing netrc optparse pdb pickletools plistlib poplib profile pstats pyclbr pydoc runpy shelve
    smtplib socketserver sqlite3 ssl symtable tabnanny tarfile timeit tomllib trace tracemalloc unittest
    urllib uuid wave wsgiref xml xmlrpc zipapp zoneinfo numpy.polynomial numpy.testing et_xmlfile openpyxl
""".split()  # noqa: SIM905
# Part of each cache key.
BUILDER_SOURCES = (Path(__file__), Path(bytecode.__file__), Path(archives.__file__))


def get_module_name(path: str) -> str:
    return path.partition(".")[0].replace("/", ".").removesuffix(".__init__")


def compile_files(files: Files, optimization_level: int) -> Files:
    """The bytecode, the extension modules without their platform tag, and the data files of `wasm_core`."""
    included_files = {path: data for path, data in files.items() if not EXCLUDED_PATH_PATTERN.search(path)}
    return {
        re.sub(r"\.[\w-]+\.so$", ".so", path): data
        for path, data in bytecode.compile_sources(included_files, optimization_level).items()
        if path.endswith((".pyc", ".so")) or path.startswith("wasm_core/")
    }


def omit_modules(files: Files, module_names: Container[str]) -> Files:
    return {path: data for path, data in files.items() if get_module_name(path) not in module_names}


def write_archives(files: Files, directory: Path) -> None:
    """Write each package as `NAME.zst`, a compressed zip file."""
    members: dict[str, Files] = defaultdict(dict)
    for path, data in files.items():
        parts = PurePosixPath(path).parts
        depth = 2 if parts[0] in SPLIT_BY_SUBPACKAGE and len(parts) > 2 else 1
        members[".".join(parts[:depth]).removesuffix(".pyc")][path] = data
    directory.mkdir(exist_ok=True)
    for name, archive_files in members.items():
        (directory / f"{name}.zst").write_bytes(compress(create_zip(archive_files)))


def build_pyodide() -> Path:
    """The interpreter, its memory snapshot, and every third-party module that the snapshot lacks."""
    package_directory = install_npm_packages() / "pyodide"

    def write_files(directory: Path) -> None:
        print_progress("Byte-compiling the standard library, NumPy and the other wheels")
        stdlib = compile_files(read_archives([package_directory / STDLIB_ARCHIVE]), optimization_level=2)
        lazy_paths = [path for path in stdlib if re.split("[/.]", path)[0] in LAZY_STDLIB_MODULES]
        lazy_stdlib = {path: stdlib.pop(path) for path in lazy_paths}
        wheels = read_archives(download_browser_wheels(REQUIREMENTS)) | EMPTY_FILES
        packages = compile_files(
            wheels | {"site_importer.py": snapshot.IMPORTER.read_bytes()}, optimization_level=2
        )
        print_progress("Recording Python's memory snapshot")
        loaded_names = snapshot.write_snapshot(stdlib, packages, directory)
        write_archives(omit_modules(packages | lazy_stdlib, loaded_names), directory / ARCHIVE_DIRECTORY)
        library = create_zip(omit_modules(stdlib, loaded_names))
        (directory / PACKED_LIBRARY).write_bytes(gzip.compress(library))
        for name in PYODIDE_FILES:
            shutil.copy(package_directory / name, directory)

    cache_key = [package_directory / "package.json", REQUIREMENTS, *BUILDER_SOURCES, *snapshot.SOURCES]
    return get_or_build("pyodide", cache_key, write_files)


def build_core() -> Path:
    sources = list_files(ROOT / "wasm_core") + list_files(ROOT / "shaders")
    files = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in sources}
    cache_key: list[str | Path] = [*files, *sources, *BUILDER_SOURCES]
    return get_or_build(
        "core",
        cache_key,
        lambda directory: write_archives(compile_files(files, optimization_level=0), directory),
    )


def build_kernels() -> Path:
    def write_files(directory: Path) -> None:
        (directory / "workspace.wasm").write_bytes(emit.build_workspace_wasm())
        for variant in emit.list_variants():
            (directory / f"{variant.name}.wasm").write_bytes(emit.to_wasm(variant, for_browsers=True))
            if variant.runs_on_gpu:
                (directory / f"{variant.name}.wgsl").write_text(emit.to_wgsl(variant), encoding="utf-8")

    return get_or_build("kernels", list_files(ROOT / "shaders"), write_files)

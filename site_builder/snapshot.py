"""Record the memory of a Pyodide that has imported NumPy. `static/runtime/snapshot.js` restores it."""

import shutil
import tempfile
from pathlib import Path

from site_builder.archives import Files, compress, create_zip
from site_builder.tools import STATIC, install_npm_packages, run_program

# The extension modules that `import numpy` loads. `static/runtime/python.js` links them in this order.
EXTENSION_MODULES = ("numpy._core._multiarray_umath", "numpy.linalg._umath_linalg")
FRAME_NAMES = (*EXTENSION_MODULES, "snapshot-static", "snapshot-heap")  # each is shipped as NAME.zst
FILE_NAMES = ("snapshot.json", *(f"{name}.zst" for name in FRAME_NAMES))
IMPORTER = STATIC / "runtime" / "importer.py"
SOURCES = (Path(__file__), IMPORTER, STATIC / "make-snapshot.js", STATIC / "runtime" / "snapshot.js")
SCRIPT = """
import gc, random, sys, zipimport

import numpy, numpy.typing, pkgutil, site_importer

# The browser's files differ from the build's.
sys.path_importer_cache.clear()
zipimport._zip_directory_cache.clear()
random.seed(0)  # for a reproducible build; site_importer seeds it again
sys._clear_internal_caches()
gc.collect()
" ".join(sys.modules)
"""


def write_snapshot(stdlib: Files, packages: Files, output_directory: Path) -> set[str]:
    """Write the snapshot and its extension modules, and return the names of the modules that it contains."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        for name in EXTENSION_MODULES:
            (work_directory / name).write_bytes(packages[f"{name.replace('.', '/')}.so"])
        (work_directory / "stdlib.zip").write_bytes(create_zip(stdlib))
        for path, data in packages.items():
            (work_directory / "packages" / path).parent.mkdir(parents=True, exist_ok=True)
            (work_directory / "packages" / path).write_bytes(data)
        (work_directory / "script.py").write_text(SCRIPT, encoding="utf-8")
        arguments = (install_npm_packages() / "pyodide", work_directory, *EXTENSION_MODULES)
        module_names = run_program("node", STATIC / "make-snapshot.js", *arguments, TZ="UTC").split()
        shutil.copy(work_directory / "snapshot.json", output_directory)
        for name in FRAME_NAMES:
            (output_directory / f"{name}.zst").write_bytes(compress((work_directory / name).read_bytes()))
    return set(module_names)

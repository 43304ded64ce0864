"""Run `tests/core` on the shipped bytecode in Pyodide, where NumPy's default integer has 32 bits."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

from site_builder.archives import read_archives
from site_builder.tools import download_browser_wheels
from wasm_core.source_tree import ROOT, list_files

BROWSER_TESTS = Path(__file__).parent
CORE_TESTS = ROOT / "tests" / "core"
RUN_PYTEST_IN_WORKER = """([archiveUrl, options]) => new Promise((resolve) => {
    const worker = new Worker("pytest-worker.js", { type: "module" });
    worker.onmessage = ({ data }) => resolve(data);
    worker.postMessage({ manifest: crtlab.manifest, archiveUrl, options });
})"""


@pytest.fixture(scope="module")
def archive_url(site, site_directory):
    shutil.copy(BROWSER_TESTS / "pytest-worker.js", site_directory)
    with zipfile.ZipFile(site_directory / "tests.zip", "w") as archive:
        for name, data in read_archives(
            download_browser_wheels(BROWSER_TESTS / "pyodide-requirements.txt")
        ).items():
            archive.writestr(name, data)
        for path in [CORE_TESTS.parent / "conftest.py", *list_files(CORE_TESTS)]:
            archive.write(path, path.relative_to(ROOT))
    return f"{site}tests.zip"


def test_the_core_passes_in_pyodide(visitor, archive_url):
    options = ["tests/core", "-q", "--capture=sys", "--import-mode=importlib", "-p", "no:faulthandler"]
    result = visitor.open_without_python("").evaluate(RUN_PYTEST_IN_WORKER, [archive_url, options])
    assert result["status"] == 0, result["output"]
    assert re.search(r"\d+ passed", result["output"])

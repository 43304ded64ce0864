"""Byte-compilation, version requirements and lock files."""

import marshal
import re
import zipfile
from compression import zstd

import pytest

from site_builder import bytecode, runtime, tools
from site_builder.tools import ToolError
from wasm_core.source_tree import ROOT

SOURCES = {"package/module.py": b'"""Docstring."""\nvalue = 6 * 7\n', "package/data.bin": b"\0"}


@pytest.mark.parametrize(("optimization_level", "expected_docstring"), [(0, "Docstring."), (2, None)])
def test_sources_are_replaced_by_bytecode(optimization_level, expected_docstring):
    files = bytecode.compile_sources(SOURCES, optimization_level)
    assert files.keys() == {"package/module.pyc", "package/data.bin"}
    code, namespace = marshal.loads(files["package/module.pyc"][16:]), {}
    exec(code, namespace)
    assert code.co_filename == "package/module.py"
    assert (namespace["value"], namespace.get("__doc__")) == (42, expected_docstring)


def test_syntax_error_names_the_file():
    with pytest.raises(ToolError, match=r"broken\.py"):
        bytecode.compile_sources({"broken.py": b"def"}, 0)


def test_shipped_archives_contain_no_sources(tmp_path):
    runtime.write_archives(runtime.compile_files(SOURCES, optimization_level=0), tmp_path)
    with zipfile.ZipFile(zstd.open(tmp_path / "package.zst")) as archive:
        assert archive.namelist() == ["package/module.pyc"]


def test_missing_interpreter_is_a_one_line_error(monkeypatch):
    monkeypatch.setattr(bytecode, "PYODIDE_PYTHON_VERSION", "3.99")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    with pytest.raises(ToolError, match=r"\A.*requires Python 3\.99.*\Z"):
        bytecode.find_interpreter.__wrapped__()


def test_old_node_is_a_one_line_error(tmp_path, monkeypatch):
    (tmp_path / "node").write_text("#!/bin/sh\necho v24.1.0\n")
    (tmp_path / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match=r"\A.*requires Node\.js 26 or later.* 24\.1\.0\.\Z"):
        tools.check_node_version.__wrapped__()


def test_python_version_matches_pyodide():
    lock = (tools.install_npm_packages() / "pyodide" / "pyodide-lock.json").read_text("utf-8")
    pyodide_version = re.search(r'"python":\s*"(\d+\.\d+)', lock)[1]
    assert pyodide_version == tools.PYODIDE_PYTHON_VERSION == (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize("name", ["requirements.lock", "static/package-lock.json", "bench/package-lock.json"])
def test_lock_file_names_no_registry(name):
    assert re.findall(r'"resolved"|index-url|find-links|file:', (ROOT / name).read_text("utf-8")) == []

"""The command line under resource limits, closed pipes, full disks, unusual outputs and corrupt files."""

import io
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from crtlab import load
from crtlab.cli import run_command
from crtlab.files import open_atomically, write_atomically
from crtlab.terminal import escape_controls
from site_builder.processes import map_in_processes
from wasm_core import api
from wasm_core.errors import InputError
from wasm_core.source_tree import ROOT

CRTLAB = [sys.executable, "-m", "crtlab"]
WEIGHTS = np.random.default_rng(1).normal(size=(12, 4)).astype(np.float32)


@pytest.fixture
def table_path(tmp_path):
    rows = (f"{i % 10},{'low' if i % 10 < 5 else 'high'}" for i in range(200))
    (tmp_path / "table.csv").write_text("\n".join(["x,label", *rows]))
    return tmp_path / "table.csv"


def run_process(command, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, cwd=ROOT, text=True, check=False, **streams)


def limit_resource(option, command):
    return ["sh", "-c", f'ulimit {option} && exec "$@"', "sh", *command]


@pytest.fixture
def closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    yield write_descriptor
    os.close(write_descriptor)


def predict_labels(model_path):
    return api.call("data.predict", model=model_path.read_bytes(), table=b"x\n1\n8\n")["labels"]


@pytest.mark.parametrize("kibibytes", [8_000_000, 2_500_000])
def test_training_under_an_address_space_limit(table_path, tmp_path, kibibytes):
    command = [*CRTLAB, "train", table_path, "--head", "all", "--out", tmp_path / "model"]
    process = run_process(limit_resource(f"-v {kibibytes}", command))
    assert process.returncode == 0, process.stderr
    assert predict_labels(tmp_path / "model") == ["low", "high"]


def test_a_limited_memory_keeps_its_contents_when_it_moves_and_then_raises_memory_error():
    script = """
import numpy as np, pytest
from wasm_core import backends
with backends.cpu() as workspace:
    array = workspace.array(np.arange(3, dtype=np.int32))
    workspace.zeros(2**26, np.int32)
    assert workspace.copy(array).tolist() == [0, 1, 2]
    pytest.raises(MemoryError, workspace.zeros, 3 * 2**28, np.int32)
"""
    process = run_process(limit_resource("-v 2500000", [sys.executable, "-c", script]))
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("arguments", [["calc", "1+1"], ["--help"]])
def test_a_closed_pipe_is_not_an_error(closed_pipe, arguments):
    process = run_process([*CRTLAB, *arguments], stdout=closed_pipe)
    assert (process.returncode, process.stderr) == (0, "")


def test_training_writes_its_model_after_both_streams_close(table_path, tmp_path, closed_pipe):
    command = [*CRTLAB, "train", table_path, "--head", "all", "--out", tmp_path / "model"]
    assert run_process(command, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert predict_labels(tmp_path / "model") == ["low", "high"]


def test_an_error_keeps_its_exit_status_after_both_streams_close(closed_pipe):
    assert run_process([*CRTLAB, "calc", "1+"], stdout=closed_pipe, stderr=closed_pipe).returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["calc", "1+1"], ["calc", "1+1", "--json"], ["--help"]])
def test_standard_output_on_a_full_disk_prints_a_one_line_error(arguments):
    with open("/dev/full", "w") as full_device:  # noqa: PTH123
        process = run_process([*CRTLAB, *arguments], stdout=full_device)
    assert (process.returncode, process.stderr) == (2, "crtlab: standard output: No space left on device\n")


def test_a_failed_write_names_the_output_and_leaves_it_unchanged(tmp_path):
    (output_path := tmp_path / "model.onnx").write_bytes(b"previous")
    command = [*CRTLAB, "export", "tests/native/stored/plane-1.safetensors", "--out", output_path]
    process = run_process(limit_resource("-f 1", command))
    assert (process.returncode, process.stderr) == (2, f"crtlab: {output_path}: File too large\n")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"previous"]


def test_an_output_keeps_its_mode_and_its_symbolic_link(crtlab, table_path, tmp_path):
    (target := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to("private")
    assert crtlab("train", table_path, "--out", link).returncode == 0
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o600)
    assert predict_labels(target) == ["low", "high"]


def test_a_dangling_link_gets_its_target_created(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    write_atomically(link, b"new")
    assert (link.is_symlink(), (tmp_path / "target").read_bytes()) == (True, b"new")


@pytest.mark.parametrize(
    ("link_target", "cause"),
    [
        ("link", "not a regular file"),
        (".", "not a regular file"),
        ("a/b", "no directory"),
        ("table.csv", "an input"),
    ],
)
def test_a_link_to_an_invalid_output_is_rejected(table_path, tmp_path, link_target, cause):
    (link := tmp_path / "link").symlink_to(link_target)
    with pytest.raises(InputError, match=cause):
        write_atomically(link, b"new", table_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout")
@pytest.mark.parametrize("output_name", ["/dev/stdout", "log"])
def test_an_output_that_is_also_standard_output_is_rejected(table_path, tmp_path, output_name):
    (log_path := tmp_path / "log").write_text("previous")
    with log_path.open("a") as log:
        process = run_process([*CRTLAB, "train", table_path, "--out", tmp_path / output_name], stdout=log)
    assert (process.returncode, log_path.read_text()) == (2, "previous")
    assert "redirected" in process.stderr


def test_a_name_that_is_too_long_is_rejected_before_training(crtlab, table_path, tmp_path):
    assert "a: File name too long" in crtlab.expect_error(
        "train", table_path, "--out", tmp_path / ("a" * 300)
    )


@pytest.mark.parametrize("ending", ["/", "/."])
@pytest.mark.parametrize(
    "command",
    [
        "train in",
        "words in",
        "predict in in",
        "export in",
        "protect in",
        "repair in",
        "compress in",
        "train-cell",
    ],
)
def test_a_directory_name_is_rejected_as_an_output_file(tmp_path, monkeypatch, command, ending):
    monkeypatch.chdir(tmp_path)
    with Path("in").open("wb") as file:
        np.save(file, WEIGHTS)
    with pytest.raises(InputError, match=f"name{ending} names a directory"):
        run_command([*command.split(), "--out", f"name{ending}"])
    assert not Path("name").exists()


@pytest.mark.parametrize("method", ["save", "to_onnx"])
def test_a_model_is_not_written_to_a_directory_name(tmp_path, method):
    model = load(ROOT / "tests/native/stored/plane-1.safetensors")
    with pytest.raises(InputError, match="names a directory"):
        getattr(model, method)(f"{tmp_path}/name/")
    assert not any(tmp_path.iterdir())


def test_a_page_filter_that_matches_nothing_is_rejected(crtlab, tmp_path):
    assert "matches no page" in crtlab.expect_error("build", "--out", tmp_path, "--only", "/train")


def test_build_progress_survives_a_closed_pipe(closed_pipe):
    script = "from site_builder.tools import print_progress; print_progress('step'); print('finished')"
    process = run_process([sys.executable, "-c", script], stderr=closed_pipe)
    assert (process.returncode, process.stdout) == (0, "finished\n")


def test_a_killed_worker_process_is_reported():
    with pytest.raises(ChildProcessError, match="was killed"):
        list(map_in_processes(signal.raise_signal, [signal.SIGKILL]))


def test_an_interrupt_while_jobs_are_submitted_is_not_lost():
    def generate_items():
        yield -1
        os.kill(os.getpid(), signal.SIGINT)
        yield -2

    with pytest.raises(KeyboardInterrupt):
        list(map_in_processes(abs, generate_items()))


def test_a_worker_process_ignores_an_interrupt():
    assert list(map_in_processes(signal.raise_signal, [signal.SIGINT])) == [None]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_interrupting_a_command_with_worker_processes_prints_no_traceback():
    command = [*CRTLAB, "experiments"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        children_path = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while len(children_path.read_text().split()) < 2:  # the resource tracker, and then a worker
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
        messages = [line for line in process.stderr if not line.endswith(" experiments\n")]  # omit progress
        assert (process.returncode, messages) == (130, [])


def test_an_interrupted_stream_leaves_the_output_unchanged(tmp_path):
    def write_then_interrupt():
        with open_atomically(tmp_path / "output") as file:
            file.write(b"partial")
            raise KeyboardInterrupt

    (tmp_path / "output").write_bytes(b"previous")
    with pytest.raises(KeyboardInterrupt):
        write_then_interrupt()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"previous"]


@pytest.mark.parametrize(("read_only_name", "cause"), [(".", "Permission denied"), ("model", "read-only")])
def test_an_unwritable_output_is_rejected_before_training(table_path, tmp_path, read_only_name, cause):
    # Permission bits do not apply to root, so the command runs without that capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("needs setpriv when run as root")
    (tmp_path / "model").touch()
    (tmp_path / read_only_name).chmod(0o555)
    process = run_process([*prefix, *CRTLAB, "train", table_path, "--out", tmp_path / "model"])
    [message] = process.stderr.splitlines()  # so no progress was printed
    assert process.returncode == 2
    assert cause in message


def test_control_characters_are_escaped():
    assert escape_controls("é\t\x1b[2J\r\x9b\u202e\n") == "é\t\\x1b[2J\\r\\x9b\\u202e\n"


def test_escape_sequences_in_labels_and_file_names_are_printed_inertly(crtlab, table_path, tmp_path):
    table_path.write_text(table_path.read_text().replace("low", "\x1b[2Jlow"))
    assert "\x1b" not in crtlab("train", table_path, "--out", tmp_path / "model").stdout
    assert crtlab("predict", tmp_path / "model", table_path).stdout.startswith("\\x1b[2Jlow\n")
    assert crtlab.run_json("predict", tmp_path / "model", table_path)["labels"][0] == "\x1b[2Jlow"
    assert "a\\x1b[2J\\nb: No such file" in crtlab.expect_error("entropy", "a\x1b[2J\nb")


def encode_npy(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + WEIGHTS.tobytes()


def encode_npz(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("weight.npy", member)
    return buffer.getvalue()


def overwrite_bytes(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


NPY_HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': (12, 4)}"
HUGE_NPY = encode_npy(NPY_HEADER.replace("12, 4", "1000000000, 100000"))
NPZ = encode_npz(encode_npy(NPY_HEADER))
CORRUPT_FILES = {
    "unclosed header": encode_npy(NPY_HEADER[:-2]),
    "invalid dtype": encode_npy(NPY_HEADER.replace("<f4", ",f4")),
    "huge shape": HUGE_NPY,
    "huge shape in npz": encode_npz(HUGE_NPY),
    "invalid deflate stream": overwrite_bytes(NPZ, 40, b"\xff" * 8),
    "encrypted member": overwrite_bytes(NPZ, NPZ.rindex(b"PK\x01\x02") + 8, b"\x01"),
    "unknown compression": overwrite_bytes(NPZ, NPZ.rindex(b"PK\x01\x02") + 10, b"\x63"),
}


@pytest.mark.parametrize("name", CORRUPT_FILES)
def test_a_corrupt_numpy_file_prints_a_one_line_error(crtlab, tmp_path, name):
    (tmp_path / "layer").write_bytes(CORRUPT_FILES[name])
    assert "damaged" in crtlab.expect_error("compress", tmp_path / "layer")


def test_a_layer_is_read_beside_unrelated_dtypes_and_after_leading_spaces(crtlab, tmp_path):
    end = WEIGHTS.nbytes
    entries = {"lm_head.weight": {"dtype": "F32", "shape": WEIGHTS.shape, "data_offsets": [0, end]}}
    for dtype, size in {"C64": 32, "F4": 2, "F6_E2M3": 3, "F8_E4M3FNUZ": 4}.items():
        entries[dtype] = {"dtype": dtype, "shape": [4], "data_offsets": [end, end := end + size]}
    header = b"   " + json.dumps(entries).encode()
    data = len(header).to_bytes(8, "little") + header + WEIGHTS.tobytes().ljust(end, b"\0")
    (tmp_path / "layer").write_bytes(data)
    assert crtlab.run_json("compress", tmp_path / "layer")["classes"] == 12

"""Every lab of every page in Firefox and WebKit, and training and offline use in those and Chromium.

The other browser tests cover the pages in Chromium.
"""

import io

import numpy as np
import pytest

from site_builder import samples
from site_builder.pages import PAGES
from tests.browser.tour import ENGINES, start_tour
from wasm_core import api
from wasm_core.byte_stream import CHUNK_BYTES

EVERY_LAB_ENGINES = ["firefox", "webkit"]
# Settings by lab ID, for labs whose defaults take seconds to give a first result or a model.
QUICK_SETTINGS = {
    "protection-campaign": {"trials": 1},
    "table": {"seeds": 1, "epochs": 2},
    "words": {"vocabulary": 64, "epochs": 1},
    "global_search": {"samples": 10},
    "transformer": {"steps": 10},
    "noise": {"draws": 1, "problems": 1},
    "baselines": {"width": 6, "steps": 10},
    "gates": {"training": 100, "development": 100},
    "rnn": {"epochs": 1},
} | {sweep: {"seeds": 2} for sweep in ("contenders", "fixed_point", "momentum", "depth", "rates", "damage")}


@pytest.fixture(scope="module")
def uploads():
    """The file to select, by lab ID. These labs run to the end, since later labs need their models."""
    layer = io.BytesIO()
    np.save(layer, np.random.default_rng(0).normal(size=(40, 8)))
    table = {"name": "penguins.csv", "hex": samples.read("penguins.csv").hex()}
    return {
        "table": table,
        "score": table,
        "words": {"name": "text.txt", "hex": samples.read("moby-dick.txt")[:20_000].hex()},
        "compress": {"name": "layer.npy", "hex": layer.getvalue().hex()},
    }


# Pytest groups tests by parameter index, so each engine starts once only if both lists begin alike.
@pytest.fixture(scope="module", params=[*EVERY_LAB_ENGINES, "chromium"])
def tour(request, site_directory, tmp_path_factory):
    find_executable, prepare_launch = ENGINES[request.param]
    if not (executable := find_executable()):
        pytest.skip(f"{request.param} is not installed: see tests/provision.py")
    command_line = prepare_launch(executable, tmp_path_factory.mktemp(request.param))
    with start_tour(command_line, site_directory) as started_tour:
        yield started_tour


@pytest.mark.parametrize("path", [page.path for page in PAGES])
@pytest.mark.parametrize("tour", EVERY_LAB_ENGINES, indirect=True)
def test_every_lab_runs_and_nothing_overflows_at_360_pixels(tour, site_directory, uploads, path):
    lab_ids = tour.open_page(path)["labIds"]
    assert len(lab_ids) == (site_directory / path / "index.html").read_text("utf-8").count(" data-route=")
    for lab_id in lab_ids:
        settings, file = QUICK_SETTINGS.get(lab_id, {}), uploads.get(lab_id)
        tour.run_command("runLab", labId=lab_id, settings=settings, file=file, runToEnd=bool(file))
    assert tour.run_command("measureOverflow") == 0


def test_a_table_model_trained_in_the_browser_is_accurate_in_cpython(tour, uploads):
    tour.open_page("data/")
    settings = {"head": "residue", "seeds": 1}
    model = tour.run_command("runLab", labId="table", settings=settings, file=uploads["table"], runToEnd=True)
    scored = api.call("data.predict", model=bytes.fromhex(model), table=samples.read("penguins.csv"))
    assert scored["accuracy"] >= 0.95


def test_a_file_of_several_chunks_gives_the_native_result(tour):
    """Engines differ in how a `Blob` can be read, and in whether Python can wait for Web Crypto."""
    tour.open_page("entropy/")
    text, count = "Call me Ishmael. ", CHUNK_BYTES // 7
    blob = {"text": text, "count": count}
    expected_bits = api.call("text.entropy", file=text.encode() * count)["byte_bits"]
    bits = tour.run_command("callWithBlob", route="text.entropy", key="byte_bits", **blob)
    assert bits == pytest.approx(expected_bits, rel=1e-12)
    assert tour.run_command("callWithBlob", route="guard.repair", key="status", **blob) == "repairable"


def test_the_spiral_trains_during_an_outage_after_cache_storage_was_cleared(tour, monkeypatch):
    train_url = f"{tour.host.url}train/"
    for _ in ("install", "refill"):
        tour.run_command("clearCacheStorage")
        tour.open_page("")
        tour.run_command("waitUntilCached", url=train_url)

    monkeypatch.setattr(tour.host, "error_status", 503)
    assert tour.open_page("train#v=1&epochs=12")["url"].startswith(f"{train_url}#v=1&")
    tour.run_command("runLab", labId="train", preset="Solve the spiral", runToEnd=True)
    accuracies = tour.run_command("getTexts", selector=".held-out")
    assert min(float(text.strip("%")) for text in accuracies) >= 97


def test_no_style_rule_makes_webkit_restyle_the_page_on_every_dom_change(site_directory):
    """With `:has(*)`, each progress message cost WebKit about 100 ms."""
    [stylesheet] = site_directory.glob("files/*/site.css")
    assert ":has(*)" not in stylesheet.read_text("utf-8")

"""Each page has one current model, names it, and replaces it only on request and reversibly."""

import csv
import io
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.storage import read_store, write_store
from tests.browser.visitor import Visitor
from wasm_core import api
from wasm_core.models.plane_model import PlaneModel

RELEASED_FILES = Path(__file__).parents[1] / "native" / "stored"
PYTHON_URL = "**/pyodide.asm.wasm"
SPIRAL_SETTINGS = {"dataset": "spiral", "activation": "tanh", "depth": 2, "rate": 0.05, "epochs": 310}
SPIRAL_NAME = "spiral, f32, 300 epochs"
TABLE_ROWS = [
    f"{index % 7}.5,{'ab'[index % 2]},{'xyz'[index % 3]},{'pq'[index % 5 > 2]}" for index in range(120)
]
TABLE = "\n".join(["size,side,shade,class", *TABLE_ROWS]).encode()
FAST_TRAINING = {"head": "full", "seeds": 1, "epochs": 1}


@cache
def train_spiral():
    """A run that is paused at epoch 300 of 310."""
    return api.call("networks.train", SPIRAL_SETTINGS, until=300)["model"]


def read_released_file(kind):
    return (RELEASED_FILES / f"{kind}-1.safetensors").read_bytes()


def get_model_bar(visitor, kind="plane"):
    return visitor.page.locator(f"[data-model-bar={kind}]")


def expect_model_name(visitor, name, kind="plane"):
    expect(get_model_bar(visitor, kind).locator(".model-name")).to_contain_text(name)


def press_button(visitor, name):
    """Click without waiting for the run."""
    visitor.page.get_by_role("button", name=name, exact=True).first.click()


def select_role(visitor, column, role):
    visitor.page.get_by_label(f"Use of {column}", exact=True).select_option(role)


def get_roles(visitor):
    return visitor.page.locator("#table .preview select").evaluate_all(
        "(all) => all.map(({ value }) => value)"
    )


@pytest.fixture
def spiral_visitor(visitor):
    write_store(visitor, {"plane": train_spiral()})
    return visitor


@pytest.mark.parametrize(
    ("blocked_url", "button", "goal"), [(PYTHON_URL, "Step", {"step": True}), ("**/main.js", "Train", {})]
)
def test_train_and_step_during_loading_continue_the_saved_run(spiral_visitor, blocked_url, button, goal):
    visitor = spiral_visitor
    with visitor.delay_requests(blocked_url):
        visitor.page.goto(f"{visitor.site}train/", wait_until="commit")
        press_button(visitor, button)
    visitor.wait_until_idle()
    expected = api.call("networks.train", SPIRAL_SETTINGS, model=train_spiral(), **goal)
    saved = PlaneModel.read(read_store(visitor)["plane"])
    assert visitor.get_epoch() == saved.epoch == expected["epoch"]
    assert saved.weights == pytest.approx(PlaneModel.read(expected["model"]).weights, abs=1e-5)


def test_only_the_retrain_button_restarts_a_finished_run(visitor):
    finished_model = api.call("networks.train", {"epochs": 5}, until=8)["model"]
    write_store(visitor, {"plane": finished_model})
    with visitor.delay_requests(PYTHON_URL):
        visitor.page.goto(f"{visitor.site}train/")
        press_button(visitor, "Train")
    visitor.wait_until_idle()
    assert (visitor.get_epoch(), read_store(visitor)) == (8, {"plane": finished_model})
    visitor.click_button("Retrain")
    assert visitor.get_epoch() == 5
    visitor.set_controls(epochs=6)
    visitor.click_button("Train")
    expect_model_name(visitor, "6 epochs")


@pytest.mark.parametrize(
    ("path", "kinds", "buttons"),
    [
        ("train/", ["plane"], ["Reset", "download it now", "Pause"]),
        ("export/", ["plane"], ["Download model.safetensors", "Download weights.csv"]),
        ("faults/", ["plane"], ["Kill mod 8"]),
        ("protect/", ["plane", "table"], ["Wreck one"]),
        ("data/", ["table"], ["Learn the penguins", "Score"]),
        ("words/", ["words"], ["Skim Moby-Dick"]),
    ],
)
def test_actions_during_loading_leave_a_released_store_unchanged(visitor, path, kinds, buttons):
    files = {kind: read_released_file(kind) for kind in ("plane", "table", "words")}
    write_store(visitor, files)
    with visitor.delay_requests(PYTHON_URL):
        visitor.page.goto(visitor.site + path)
        for kind in kinds:
            with visitor.page.expect_download() as download:
                get_model_bar(visitor, kind).get_by_role("button", name="Download this model").click()
            assert Path(download.value.path()).read_bytes() == files[kind]
            assert "unreadable" not in get_model_bar(visitor, kind).inner_text()
        for button in buttons:
            press_button(visitor, button)
        assert visitor.page.get_attribute("body", "data-state") == "loading"
    visitor.wait_until_idle(
        "error" if "Score" in buttons else "ready"
    )  # the sample lacks the model's columns
    assert read_store(visitor) == files
    if path in ("data/", "words/"):
        expect(visitor.page.locator(".answers")).to_be_visible()


def test_a_released_store_with_orphaned_drafts_opens_whole(visitor):
    saved, older, newer = (api.call("networks.train", {"epochs": epochs})["model"] for epochs in (2, 3, 4))
    write_store(
        visitor, {"plane": saved, "plane draft 1700000000000": older, "plane draft 1700000000001": newer}
    )
    page = visitor.open_without_python("export/")
    assert visitor.download_file("Download this model") == newer
    page.get_by_text("Older models").click()
    for epoch, expected in [(3, older), (2, saved), (4, newer)]:
        page.get_by_role("button", name=f"Restore circle, f32, {epoch} epochs").click()
        expect_model_name(visitor, f"{epoch} epochs")
        assert read_store(visitor) == {"plane": expected}


def test_reverting_a_setting_continues_the_saved_run(spiral_visitor):
    visitor = spiral_visitor
    visitor.open_page("train/")
    visitor.set_controls(depth=3)
    assert visitor.get_epoch() == 0
    visitor.set_controls(depth=2)
    visitor.click_button("Step")
    assert visitor.get_epoch() == PlaneModel.read(read_store(visitor)["plane"]).epoch == 301


def test_a_preview_survives_a_reload_and_is_distinguished_from_the_current_model(spiral_visitor):
    visitor = spiral_visitor
    page = visitor.open_page("train/")
    visitor.click_button("Reset")
    page.reload()
    visitor.wait_until_idle()
    assert visitor.get_epoch() == 0
    assert f"Your model is still {SPIRAL_NAME}" in visitor.get_text(".preview-notice")
    visitor.click_button("Show your model")
    assert (visitor.get_epoch(), page.locator(".preview-notice").count()) == (300, 0)

    visitor.set_controls(dataset="xor")
    link = page.get_by_role("link", name="break it")
    expect(link.locator("..")).to_contain_text(SPIRAL_NAME)
    link.click()
    expect(page.locator("#kill")).to_contain_text(f"Your model: {SPIRAL_NAME}")
    expect_model_name(visitor, SPIRAL_NAME)
    assert read_store(visitor) == {"plane": train_spiral()}


def test_a_replaced_model_is_restored_after_many_steps_and_during_a_run(spiral_visitor):
    visitor = spiral_visitor
    page = visitor.open_page("train/")
    visitor.click_button("Reset")
    visitor.set_controls(dataset="xor", epochs=10**9)
    for _ in range(8):
        visitor.click_button("Step")
    expect_model_name(visitor, "xor, f32, 8 epochs")
    expect(get_model_bar(visitor).get_by_role("button", name="Restore xor, f32, 7 epochs")).to_be_visible()

    press_button(visitor, "Train")
    expect(page.locator("#epoch")).not_to_have_text("8")
    page.get_by_text("Older models (1)").click()
    page.get_by_role("button", name=f"Restore {SPIRAL_NAME}").click()
    visitor.wait_until_idle()
    assert (visitor.get_epoch(), page.input_value("[name=dataset]")) == (300, "spiral")
    assert read_store(visitor) == {"plane": train_spiral()}


def test_a_script_requested_during_loading_matches_the_weights(spiral_visitor, tmp_path, monkeypatch, capsys):
    visitor = spiral_visitor
    with visitor.page.expect_download() as download, visitor.delay_requests(PYTHON_URL):
        visitor.page.goto(f"{visitor.site}export/")
        press_button(visitor, "Download Run the csv file with NumPy as PY")
    monkeypatch.chdir(tmp_path)
    Path("weights.csv").write_bytes(visitor.download_file("Download weights.csv"))
    script = Path(download.value.path()).read_text(encoding="utf-8")
    assert "np.tanh(z)" in script  # the default model's activation is a leaky ReLU
    exec(script, {})
    assert visitor.get_text("#accuracy-csv") in capsys.readouterr().out


def test_each_tab_scores_with_the_model_that_it_names(visitor):
    other_visitor = Visitor(visitor.context, visitor.site)
    for tab_visitor, label in [(visitor, "side"), (other_visitor, "shade")]:
        tab_visitor.open_page("data/")
        tab_visitor.upload_file("#table-table", TABLE)
        select_role(tab_visitor, label, "label")
        tab_visitor.set_controls(within="#table", **FAST_TRAINING)
        tab_visitor.click_button("Train")

    def score_table():
        visitor.upload_file("#score-table", TABLE)
        text = visitor.download_file("Download predictions.csv").decode("utf-8-sig")
        return {row["prediction"] for row in csv.DictReader(io.StringIO(text))}

    expect(get_model_bar(visitor, "table")).to_contain_text("Another tab has since saved")
    assert score_table() <= set("ab")
    assert "label “side”" in visitor.get_text("#score .result-model")
    visitor.page.get_by_role("button", name="Use label “shade”").click()
    visitor.wait_until_idle()
    assert score_table() <= set("xyz")
    assert "label “shade”" in visitor.get_text("#score .result-model")
    assert "label “shade”" in visitor.get_text("#row .result-model")


def test_typing_a_row_while_a_model_file_opens_still_makes_it_the_current_model(visitor):
    opened_model = api.call("data.train", {"label": "side", "epochs": 1}, table=TABLE)["model"]
    write_store(visitor, {"table": read_released_file("table")})
    page = visitor.open_page("data/")
    page.locator("#row").evaluate(
        """(lab, hex) => {
            const [picker, transfer] = [lab.querySelector("[name=model]"), new DataTransfer()];
            transfer.items.add(new File([Uint8Array.fromHex(hex)], "model.safetensors"));
            picker.files = transfer.files;
            for (const input of [picker, lab.querySelector(".row-form :is(input, select)")])
                input.dispatchEvent(new Event("input", { bubbles: true }));
        }""",
        opened_model.hex(),
    )
    visitor.wait_until_idle()
    assert read_store(visitor) == {"table": opened_model}
    assert "label “side”" in visitor.get_text("#row .result-model")


def test_roles_selected_before_any_module_has_loaded_are_replayed(visitor):
    with visitor.delay_requests("**/main.js"):
        visitor.page.goto(f"{visitor.site}data/", wait_until="commit")
        visitor.page.get_by_text("Columns, and how to use each").click()
        selects = visitor.page.locator("#table .preview select")
        selects.nth(1).select_option("skip")
        selects.nth(2).select_option("category")
    visitor.wait_until_idle()
    rows = visitor.page.locator("#table .preview tr:has(select)")
    assert [rows.nth(index).get_attribute("class") for index in (1, 2)] == ["use-skip", "use-category"]


def test_a_role_selected_in_the_placeholder_is_not_applied_to_another_file(visitor):
    with visitor.delay_requests(PYTHON_URL):
        visitor.page.goto(f"{visitor.site}data/#v=1&seeds=1")
        expect_model_name(visitor, "None yet", "table")
        visitor.select_file("#table-table", TABLE)
        visitor.page.get_by_text("Columns, and how to use each").click()
        visitor.page.locator("#table .preview select").nth(1).select_option("label")
    visitor.wait_until_idle()
    assert get_roles(visitor)[3] == "label"


def test_a_model_that_storage_rejected_can_be_restored_after_it_is_replaced(visitor):
    visitor.context.add_init_script(
        "IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError') }"
    )
    page = visitor.open_page("train/#v=1&epochs=3")
    visitor.click_button("Train")
    visitor.set_controls(dataset="xor")
    visitor.click_button("Step")
    page.get_by_role("button", name="Restore circle, f32, 3 epochs").click()
    expect_model_name(visitor, "circle, f32, 3 epochs")
    expect(page.get_by_role("button", name="Restore xor, f32, 1 epoch")).to_be_visible()


def test_column_roles_survive_parsing_settings_and_rapid_changes(visitor):
    page = visitor.open_page("data/")
    visitor.upload_file("#table-table", TABLE)
    page.locator("#table .preview select").evaluate_all(
        """(selects) => {
            for (const [index, role] of [[1, "label"], [2, "skip"]]) {
                selects[index].value = role;
                selects[index].dispatchEvent(new Event("change", { bubbles: true }));
            }
        }"""
    )
    visitor.wait_until_idle()
    assert get_roles(visitor)[1:3] == ["label", "skip"]
    for setting in ("decimal", "header"):
        options = page.locator(f"#table [name={setting}] option").evaluate_all(
            "(all) => all.map(({ value }) => value)"
        )
        for option in reversed(options):
            visitor.set_controls(within="#table", **{setting: option})
            assert get_roles(visitor)[1:3] == ["label", "skip"], (setting, option)
    visitor.upload_file("#table-table", TABLE.replace(b"side", b"edge"))
    assert get_roles(visitor)[3] == "label"


@pytest.mark.parametrize(("is_granted", "expected"), [("true", "has granted"), ("false", "has not granted")])
def test_saving_requests_persistent_storage_and_reports_the_answer(visitor, is_granted, expected):
    write_store(visitor, {"plane": train_spiral(), "plane draft 1": read_released_file("plane")})
    visitor.context.add_init_script(
        f"""window.requestCount = 0;
        StorageManager.prototype.persist = async () => {{ requestCount++; return {is_granted} }}"""
    )
    page = visitor.open_without_python("train/")
    assert page.evaluate("requestCount") == 0
    page.get_by_role("button", name=f"Restore {SPIRAL_NAME}").click()
    expect_model_name(visitor, SPIRAL_NAME)
    expect(page.locator(".storage-status")).to_contain_text(f"{expected} persistent storage")
    assert page.evaluate("requestCount") == 1

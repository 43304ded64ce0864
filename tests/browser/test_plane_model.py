"""The plane model on the train, faults and export pages."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.visitor import Visitor
from tests.native.test_wgpu import DEEP_NETWORK
from tests.provision import launch
from wasm_core import api
from wasm_core.models.plane_model import PlaneModel

# Runs in the worker: captures the next GPU device, so that a test can destroy it.
CAPTURE_DEVICE = """() => {
    const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (options) {
        return (self.device = await request.call(this, options));
    };
}"""
SELECT_FILES_IN_SEQUENCE = """(models) => {
    const picker = document.querySelector("input[name=model]");
    for (const hex of models) {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.fromHex(hex)], "model.safetensors"));
        picker.files = transfer.files;
        picker.dispatchEvent(new Event("input", { bubbles: true }));
    }
}"""


def read_weights(model):
    return PlaneModel.read(model).weights


def download_saved_model(visitor):
    visitor.open_page("export/")
    return visitor.download_file("Download model.safetensors")


def test_train_pause_step_reset_and_a_preset(visitor):
    page = visitor.open_page("train/")
    default_epoch = visitor.get_epoch()
    visitor.click_button("Step")
    assert visitor.get_epoch() == default_epoch + 1
    visitor.set_controls(dataset="moons", epochs=10**9)
    assert visitor.get_epoch() == 0
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#epoch")).not_to_have_text("0")
    assert page.get_attribute("body", "data-state") == "busy"
    visitor.click_button("Pause")
    paused_epoch = visitor.get_epoch()
    visitor.click_button("Step")
    assert visitor.get_epoch() == paused_epoch + 1
    page.reload()
    visitor.wait_until_idle()
    assert visitor.get_epoch() == paused_epoch + 1
    visitor.click_button("Reset")
    assert visitor.get_epoch() == 0

    visitor.click_button("Solve the spiral")
    assert min(float(text.strip("%")) for text in page.locator(".held-out").all_inner_texts()) >= 97
    assert "dataset=spiral" in page.url


def test_a_link_pasted_during_a_run_acts_as_in_a_new_tab(visitor):
    page = visitor.open_page("train/")
    visitor.set_controls(width=7, epochs=10**9)
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#epoch")).not_to_have_text("0")
    page.evaluate("location.hash = 'v=1&dataset=XOR'")
    expect(page.locator("[name=dataset]")).to_have_value("xor")
    visitor.wait_until_idle()
    assert (visitor.get_epoch(), page.input_value("[name=width]")) == (0, "4")
    assert PlaneModel.read(download_saved_model(visitor)).settings.width == 7


def test_download_and_navigation_during_a_run_use_the_displayed_model(visitor):
    page = visitor.open_page("train/#v=1&dataset=xor&epochs=1000000000")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#epoch")).not_to_have_text("0")
    assert PlaneModel.read(visitor.download_file("download it now")).epoch > 0
    assert visitor.last_download_name == "model-partial.safetensors"
    page.get_by_role("link", name="break it").click()
    expect(page.locator("#kill")).to_contain_text("Your model: xor")
    page.locator("#kill .tile").evaluate_all("(all) => [0, 2, 3, 2].forEach((i) => all[i].click())")
    expect(page).to_have_url(re.compile("killed=8%2C25$"))  # 25 and 49 are killed by default


def test_a_rate_limited_url_update_is_retried(visitor):
    page = visitor.open_page("train/")
    page.evaluate("() => { history.replaceState = () => { throw new DOMException('', 'SecurityError') } }")
    visitor.set_controls(width=7)
    assert visitor.get_epoch() == 0
    page.evaluate("delete history.replaceState")
    expect(page).to_have_url(re.compile("width=7"))


def test_the_last_of_two_selected_model_files_is_saved(visitor):
    first, second = (api.call("networks.train", {"epochs": epochs})["model"] for epochs in (1, 2))
    visitor.open_page("export/").evaluate(SELECT_FILES_IN_SEQUENCE, [first.hex(), second.hex()])
    visitor.wait_until_idle()
    assert download_saved_model(visitor) == second


def test_every_page_opens_the_saved_model(visitor, tmp_path, monkeypatch):
    page = visitor.open_page("train/")
    visitor.click_button("The source’s set-up")
    accuracy = visitor.get_text("[data-network=ensemble] .held-out")

    visitor.open_page("faults/")
    assert "Your model: moons, i32, 200 epochs" in visitor.get_text("#kill")
    visitor.click_button("Kill mod 25")
    visitor.click_button("Kill mod 49")
    assert visitor.get_text("#kill [data-network=ensemble] .held-out") == accuracy
    for checkbox in page.locator("#kill [name=killed]").all():
        checkbox.check()
    visitor.wait_until_idle()
    assert "No answer" in visitor.get_text("#kill [data-network=ensemble]")
    visitor.set_controls(within="#corrupt", strength=0)
    assert "changed 0 of the ensemble’s 100,000 answers" in visitor.get_text("#corrupt")
    assert "corrupt.strength=0" in page.url

    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(download_saved_model(visitor))
    (tmp_path / "weights.csv").write_bytes(visitor.download_file("Download weights.csv"))
    assert len((tmp_path / "weights.csv").read_text().split(",")) == 152
    for name in ("csv", "safetensors"):
        printed = []
        exec(visitor.get_text(f"#snippet-{name}"), {"print": printed.append})
        expected = [float(text) for text in visitor.get_text(f"#predictions-{name}").split(",")]
        assert printed[0] == pytest.approx(expected, abs=1e-9)

    visitor.open_page("train/")
    assert (visitor.get_epoch(), page.input_value("[name=mode]")) == (200, "i32")


def test_errors_leave_the_saved_model_unchanged(visitor):
    model = api.call("networks.train", {"dataset": "xor", "epochs": 7})["model"]
    visitor.open_page("export/")
    visitor.upload_file("[name=model]", model)
    visitor.upload_file("[name=model]", model[:-1] + b"?", state="error")
    assert "checksum does not match" in visitor.alert_text
    assert "Your model: xor" in visitor.get_text("[data-figure]")

    visitor.open_page("train/#v=1&epochs=soon", state="error")
    assert "Epochs cannot be “soon”" in visitor.alert_text
    visitor.set_controls(rate=900, depth=3)
    visitor.click_button("Train", state="error")
    assert "diverged" in visitor.alert_text
    assert download_saved_model(visitor) == model


def test_fixed_point_is_bit_identical_everywhere_and_floats_agree(visitor):
    visitor.open_page("")
    short_run = {"epochs": 5, "points": 60}
    for settings in (short_run, DEEP_NETWORK | short_run):
        native = read_weights(api.call("networks.train", settings | {"mode": "i32"})["model"])
        for mode, device in (("i32", "CPU"), ("gpu-i32", "GPU")):
            result = visitor.call_route("networks.train", settings | {"mode": mode})
            assert result["device"].startswith(device), result.get("notice")
            assert np.array_equal(read_weights(result["model"]), native)

    settings = DEEP_NETWORK | short_run
    native = read_weights(api.call("networks.train", settings)["model"])
    assert np.array_equal(read_weights(visitor.call_route("networks.train", settings)["model"]), native)
    gpu_result = visitor.call_route("networks.train", settings | {"mode": "gpu"})
    assert gpu_result["device"].startswith("GPU")
    np.testing.assert_allclose(read_weights(gpu_result["model"]), native, atol=1e-4)


def test_a_lost_device_falls_back_to_the_cpu(visitor):
    settings = {"mode": "gpu-i32", "epochs": 3000, "points": 50}
    page = visitor.open_page("train/")
    page.workers[0].evaluate(CAPTURE_DEVICE)
    visitor.set_controls(**settings)
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#epoch")).not_to_have_text("0")
    page.workers[0].evaluate("device.destroy()")
    visitor.wait_until_idle()
    assert "device was lost, so the work runs on the CPU" in visitor.get_text("[role=status]")
    expected = api.call("networks.train", settings | {"mode": "i32"})["model"]
    assert np.array_equal(read_weights(download_saved_model(visitor)), read_weights(expected))


def test_without_webgpu_everything_runs_on_the_cpu(playwright, site):
    with launch(playwright, flags=["--disable-gpu", "--disable-features=WebGPUService"]) as browser:
        visitor = Visitor(browser.new_context(service_workers="block"), site)
        visitor.open_page("train/#v=1&mode=gpu&epochs=20")
        visitor.click_button("Train")
        assert visitor.get_epoch() == 20
        assert "no WebGPU" in visitor.get_text("[role=status]")
        expect(visitor.open_page("gpu/").get_by_text("all right")).to_have_count(6)
        assert "runs on the CPU" in visitor.get_text("[role=status]")

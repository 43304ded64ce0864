"""The labs of the text page."""

import pytest
from playwright.sync_api import expect

from site_builder import samples
from tests.core.text.oracle import PROSE
from wasm_core import api

LABS = ("pairs", "counting", "rnn", "weighing")


def test_predictions_follow_pointer_keyboard_and_touch_input(new_visitor):
    page = new_visitor(has_touch=True).open_page("text/")
    passage = page.locator("#compare .passage")
    characters, actual = passage.locator("[data-index]"), passage.locator("th code")
    assert "".join(characters.all_text_contents()).startswith("ooked, and lo!")
    characters.nth(3).hover()
    expect(actual).to_have_text("e")
    passage.get_by_role("slider").press("ArrowRight")
    expect(actual).to_have_text("d")
    expect(passage.get_by_role("row", name="mix").locator(".correct code")).to_have_text("d")
    characters.nth(13).tap()
    expect(actual).to_have_text("!")

    surprising_characters = passage.locator(".characters .surprisal-4")
    count_under_mix = surprising_characters.count()
    passage.get_by_role("button", name="Residues").click()
    expect(passage.locator("[aria-pressed=true]")).to_have_text("Residues")
    assert surprising_characters.count() > 2 * count_under_mix


def test_every_lab_reads_the_selected_file(visitor):
    page = visitor.open_page("text/")
    data = PROSE[:900] + b"<img src=x> \xff\xfe".ljust(100)
    visitor.upload_file("[name=file]", data)
    for name in ("kn", "mix"):
        native = api.call("text.predict", {"model": name}, file=data)["bits_per_byte"]
        assert float(visitor.get_text(f"#bits-{name}")) == pytest.approx(native, abs=0.006)
    assert "<img src=x> \\xFF\\xFE" in visitor.get_text("#compare .characters")
    assert "earlier text" in visitor.get_text("#weighing [role=status]")
    for lab in LABS:
        page.locator(f"#{lab}").evaluate("(section) => section.scrollIntoView({behavior: 'instant'})")
        expect(page.locator(f"#{lab} .stats")).to_contain_text("Bytes read900")
        assert visitor.get_text(f"#{lab} [role=status]") == ""

    visitor.upload_file("[name=file]", b"", state="error")
    assert "file is empty" in visitor.alert_text
    visitor.upload_file("[name=file]", b"a" * 500)
    assert visitor.get_text("#bits-kn") == "0.00"


def test_a_long_run_shows_progress_and_can_be_cancelled(visitor):
    page = visitor.open_page("text/")
    visitor.select_file("[name=file]", samples.read("moby-dick.txt") * 2)
    expect(page.locator("#compare .progress-stage")).to_have_text("mix")
    assert 0 < float(page.get_attribute("#compare progress", "value")) < 1
    page.locator("#compare").get_by_role("button", name="Cancel").click()
    visitor.wait_until_idle()
    assert float(visitor.get_text("#bits-kn")) < 2
    assert visitor.get_text("#bits-mix") == "–"

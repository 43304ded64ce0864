"""The ledger and the chapters, in a browser."""

import csv
import io

from playwright.sync_api import expect

from site_builder import samples
from wasm_core import api
from wasm_core.experiments.ledger import find_entries
from wasm_core.experiments.sources import HORNER_CARD, LAM1_NOTE

CLAIMS = [claim for entry in find_entries() for claim in entry.claims]


def apply_filters(page):
    page.get_by_role("button", name="false").click()
    expect(page.locator(".claim:visible")).to_have_count(sum(claim.verdict == "false" for claim in CLAIMS))
    page.get_by_label("Chapter", exact=True).select_option("schedules")
    page.get_by_label("Search", exact=True).fill("1680")


def assert_filters_are_applied(page):
    expect(page.locator(".claim:visible .measured")).to_have_text(["840"])
    expect(page.get_by_label("Search", exact=True)).to_have_value("1680")
    expect(page.get_by_label("Chapter", exact=True)).to_have_value("schedules")
    expect(page.get_by_role("button", name="false")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#ledger")).to_have_attribute("data-figure-state", "current")
    expect(page.locator("#ledger-count")).to_contain_text("when the site was built")


def test_the_filters_survive_following_a_claim_and_going_back(visitor):
    page = visitor.open_without_python("experiments/")
    expect(page.locator(".claim:visible")).to_have_count(len(CLAIMS))
    apply_filters(page)
    page.get_by_label("Search", exact=True).press("Enter")
    assert_filters_are_applied(page)
    page.locator(".claim:visible strong a").click()
    expect(page.locator("#rhythm")).to_be_in_viewport()
    page.go_back()
    assert_filters_are_applied(page)


def test_a_copied_link_restores_the_filters(new_visitor):
    page = new_visitor(permissions=["clipboard-read", "clipboard-write"]).open_without_python("experiments/")
    apply_filters(page)
    page.get_by_role("button", name="Copy a link").click()
    expect(page.locator(".share small")).to_contain_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")
    recipient = new_visitor()
    assert_filters_are_applied(recipient.open_without_python(link.removeprefix(recipient.site)))
    page.get_by_label("Search", exact=True).fill("")
    page.goto(link)  # pasted into the open page
    assert_filters_are_applied(page)


def test_searching_for_a_source_finds_its_claims(visitor):
    page = visitor.open_without_python("experiments/")
    for search, source in {"LAM1": LAM1_NOTE, "Horner-RNN": HORNER_CARD}.items():
        page.get_by_label("Search", exact=True).fill(search)
        links = page.locator(".claim:visible cite a")
        expect(links).to_have_text([claim.source.title for claim in CLAIMS if claim.source == source])
        expect(links.first).to_have_attribute("href", source.url)
    expect(page.locator("[data-claim=horner-overall] dt").nth(1)).to_have_text("Recomputed")


def test_a_cancelled_rerun_of_the_ledger_keeps_every_row(visitor):
    page = visitor.open_page("experiments/#v=1&chapter=channels")
    built_values = page.locator(".measured").all_text_contents()
    page.get_by_role("button", name="Run them all again").click()
    expect(page.locator("#ledger-count")).to_contain_text("run again in this browser")
    visitor.click_button("Cancel")
    assert page.locator(".measured").all_text_contents() == built_values
    expect(page.locator("#ledger")).to_have_attribute("data-figure-state", "partial")


def test_other_settings_show_the_computed_condition_and_no_verdict(visitor):
    claim = visitor.open_page("experiments/channels/").locator("[data-claim=prime-power-accuracy]")
    expect(claim.locator(".badge")).to_have_text("✓holds")
    visitor.set_controls(within="#prime_powers", examples=20)
    visitor.page.locator("#prime_powers").get_by_role("button", name="Run").click()
    expect(claim.locator(".measured")).to_have_text("399,168/970,200")
    expect(claim.locator(".badge")).to_have_text("≠condition not met")
    expect(visitor.page.locator("#prime_powers .check-mark")).to_have_count(0)


def test_a_listing_links_to_the_code_that_it_calls(visitor):
    page = visitor.open_without_python("experiments/search/")
    page.get_by_text("The Python that runs 8.4").click()
    page.get_by_role("link", name="shaders.kernels.tables").click()
    listing = page.locator("[id='source-shaders.kernels.tables']")
    expect(listing).to_be_in_viewport()
    expect(listing).to_contain_text("def count_matching_states")


def test_a_sweep_runs_and_its_table_downloads_as_numbers(visitor):
    page = visitor.open_page("experiments/ensemble/")
    download = visitor.download_file("Download The ensemble’s lead").decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(download)))
    assert len(rows) == 6
    assert all(float(row["Lead"]) < 0 < float(row["Margin"]) for row in rows)
    visitor.set_controls(within="#momentum", seeds=10)
    page.locator("#momentum").get_by_role("button", name="Run").click()
    expect(page.locator("#momentum .badge")).to_contain_text("condition")


def test_a_typed_target_is_run_restored_from_the_url_and_validated(visitor):
    page = visitor.open_page("experiments/wall/")
    run_button = page.locator("#splitting").get_by_role("button", name="Run")
    heading = page.locator("#splitting h3").first
    expect(heading).to_have_text("This function does not split")
    visitor.set_controls(within="#splitting", target="x^3 + 5", ring="4, 7, 15")
    run_button.click()
    expect(heading).to_have_text("This function splits")
    page.reload()
    expect(page.locator("#splitting .measured")).to_contain_text("420/420")
    visitor.set_controls(within="#splitting", target="sin(x)")
    run_button.click()
    visitor.wait_until_idle("error")
    assert "but not 's'" in visitor.alert_text
    expect(page.locator("#splitting")).to_have_attribute("data-figure-state", "failed")


def test_the_transformer_can_be_cancelled_and_writes_the_same_text_as_in_cpython(visitor):
    lab = visitor.open_page("experiments/attention/").locator("#transformer")
    built_text = lab.locator(".passages").inner_text()
    lab.get_by_role("button", name="Longer").click()
    expect(lab.locator("progress[value]")).to_be_attached()
    lab.get_by_role("button", name="Cancel").click()
    visitor.wait_until_idle()
    assert lab.locator(".passages").inner_text() == built_text

    visitor.set_controls(within="#transformer", steps=50)
    lab.locator("[type=submit]").click()
    visitor.wait_until_idle()
    expected = api.call("experiments.transformer", {"steps": 50}, file=samples.read("moby-dick.txt"))
    assert lab.locator(".passages dd").all_text_contents() == list(expected["panels"][-1]["texts"].values())
    expect(lab).to_have_attribute("data-figure-state", "current")

"""`crtlab text`."""

import pytest

from site_builder import samples
from tests.core.text import oracle


def test_kneser_ney_is_the_default_and_follows_the_definition(crtlab, tmp_path):
    data = samples.read("moby-dick.txt")[:40_000]
    (tmp_path / "book").write_bytes(data)
    for options, order in [([], 5), (["--model", "kn", "--order", "3"], 3)]:
        expected = oracle.compute_bits_per_byte(
            oracle.predict_kneser_ney(data, 36_000, range(1, order)), data[36_000:]
        )
        assert crtlab.run_json("text", tmp_path / "book", *options)["bits_per_byte"] == pytest.approx(
            expected
        )
    assert "on the last 4,000 bytes, after reading 36,000" in crtlab("text", tmp_path / "book").stdout


def test_mix_predicts_a_whole_book_in_under_two_bits_a_byte(crtlab):
    done = crtlab("text", samples.prepare_directory() / "moby-dick.txt", "--model", "mix")
    assert 1.8 < float(done.stdout.split()[1]) < 1.88
    assert done.stderr.count("% mix") >= 3


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", [], "empty"),
        (b"abc", ["--model", "mix"], "at least 10 bytes"),
        (bytes(50), ["--order", "13"], "Order must be from 1 to 12"),
        (bytes(50), ["--model", "ppm"], "Model must be one of kn"),
    ],
)
def test_invalid_input_prints_a_one_line_error(crtlab, tmp_path, data, options, cause):
    (tmp_path / "file").write_bytes(data)
    assert cause in crtlab.expect_error("text", tmp_path / "file", *options)

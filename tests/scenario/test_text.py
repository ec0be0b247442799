"""Short files, which give a detector the least to go on, are read in every listed encoding."""

import pytest

from octoplane.scenario.text import read_text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize("text", ["at: 50µs\n", "shape:\n  4×4×8\n", "0,1\n2,0\n", "# café"])
def test_a_short_file_is_read_as_it_was_written(tmp_path, text, encoding, line_end):
    (tmp_path / "file").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "file", 1 << 20) == text


def test_the_only_odd_character_may_come_last_in_a_long_file(tmp_path):
    text = "a: 1\n" * 100_000 + "at: 50µs\n"
    (tmp_path / "file").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "file", 1 << 20) == text


def test_the_end_of_file_mark_of_dos_is_dropped(tmp_path):
    (tmp_path / "file").write_bytes(b"at: 50\xb5s\r\n\x1a")
    assert read_text(tmp_path / "file", 1 << 20) == "at: 50µs\n"

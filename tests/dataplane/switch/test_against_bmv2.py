import json
from collections import Counter
from pathlib import Path

import pytest

from octoctl.p4rt.counters import DROP_REASONS
from tests.dataplane.switch import corpus
from tests.dataplane.switch.bench import Bench
from tests.dataplane.switch.record import answer, record_to
from tests.support import on

STORED = Path(__file__).with_name("bmv2_answers.jsonl")
ANSWERS = [json.loads(line) for line in STORED.read_text().splitlines()]


def test_the_stored_answers_are_for_this_corpus_and_reach_every_outcome():
    assert [(line["port"], bytes.fromhex(line["frame"])) for line in ANSWERS] == corpus.frames()
    outcomes = Counter(name for line in ANSWERS for name in line["moved"])
    assert outcomes.keys() == {*DROP_REASONS, "marked", "trimmed"}


def test_the_generated_c_gives_bmv2s_bytes_and_counts():
    bench = Bench()
    for expected in ANSWERS:
        port, frame, before = expected["port"], bytes.fromhex(expected["frame"]), bench.counters()
        out = next(iter(bench.send([(port, frame)])), None)
        assert answer(port, frame, out, before, bench.counters()) == expected


@pytest.mark.parametrize("backend", on("bmv2"))
def test_the_installed_bmv2_still_gives_the_stored_answers(backend, tmp_path):
    record_to(tmp_path / "answers.jsonl")
    assert (tmp_path / "answers.jsonl").read_text() == STORED.read_text()

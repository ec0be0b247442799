import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.chaos import check
from octoctl.model.errors import InputError, LabError
from octoplane.scenario.catalogue import find_scenario
from octoplane.scenario.document import Document
from octoplane.scenario.plan import make_plan
from tests.support import run, write

WORDS = [
    "",
    "-1",
    "0",
    "1e99",
    "99999999999999999999",
    "[]",
    "{}",
    "[[1]]",
    "~",
    "*a",
    "é",
    "1,5",
    "nan",
]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_fault_schedule_gives_no_wrong_byte_and_uses_any_path_left(seed):
    assert check(seed)[2] == []


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_a_damaged_scenario_is_read_or_refused_in_one_line(seed):
    rng = random.Random(seed)
    text = find_scenario(rng.choice(["every-fault", "incast", "hidden-fault"])).read_text()
    tokens = re.findall(r"[\w%/.-]+|\W", text.partition("\n")[2])
    for _ in range(rng.randint(1, 3)):
        tokens[rng.randrange(len(tokens))] = rng.choice([*WORDS, rng.choice(tokens)])
    refusal = "fuzz.yaml:1: none"
    try:
        make_plan(Document("".join(tokens), "fuzz.yaml", Path()))
    except InputError as error:
        refusal = str(error)
    assert re.fullmatch(r"fuzz\.yaml:\d+: .+", refusal)


@pytest.mark.parametrize("name", ["events.jsonl", "capture.pcapng", ".result.json.partial"])
def test_a_full_disk_is_a_clear_error_and_leaves_no_half_result(name, tmp_path):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(LabError, match="No space left on device"):
        run(workload=[write("1MiB")], directory=tmp_path, capture=True)
    assert not (tmp_path / "result.json").exists()

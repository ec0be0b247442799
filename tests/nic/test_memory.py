import pytest

from octoplane.nic.memory import Pattern
from tests.transports.mrc.pair import Pair

SOURCE = Pattern(3 * 4096, seed=5, filled=True)
PIECES = {offset: SOURCE.read(offset, 4096) for offset in (8192, 0, 4096)}


def received(writes):
    target = Pattern(3 * 4096, seed=5, filled=False)
    for offset, data in writes:
        target.write(offset, data)
    return target.fingerprint()


def test_a_pattern_verifies_in_any_order():
    assert received(PIECES.items()) == SOURCE.fingerprint()


@pytest.mark.parametrize(
    "writes",
    [
        list(PIECES.items())[:2],
        [*PIECES.items(), (0, PIECES[0])],
        {**PIECES, 0: PIECES[4096]}.items(),
        {**PIECES, 0: PIECES[0][:-1] + bytes([PIECES[0][-1] ^ 1])}.items(),
    ],
    ids=["missing", "twice", "misplaced", "one bit"],
)
def test_a_pattern_notices(writes):
    assert received(writes) != SOURCE.fingerprint()


def test_a_region_that_was_just_written_is_closed_once_deregistered():
    pair = Pair()
    region, key = pair.target(100)
    pair.post(b"first", key)
    pair.run(until=100_000_000)
    pair.nics[1].deregister(key)
    pair.post(b"again", key)
    assert pair.run().errors == [None, "remote access error"]
    assert region.data[:5] == b"first"

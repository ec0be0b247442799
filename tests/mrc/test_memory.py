import pytest

from octoplane.nic.memory import Pattern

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

"""Whatever the channel does, the right bytes are placed exactly once or the write fails."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from octoctl.model.units import MS, SECOND, US
from octoctl.routing import dscp
from octoplane.wire import icrc
from tests.transports.mrc.pair import ONE_WAY, Pair, is_data, perfect, with_class

sizes = st.lists(st.sampled_from([0, 1, 255, 256, 257, 3000, 20_000]), min_size=1, max_size=5)
shares = st.sampled_from([0, 0.02, 0.2])
first_psns = st.sampled_from([0, 0xFFFFFF, 0xFFFFE0, 0x7FFFF0])


def hostile(rng, loss, duplication, corruption, trimming, jitter_us):
    def channel(frame):
        if rng.random() < loss:
            return []
        if rng.random() < trimming and is_data(frame):
            frame = with_class(frame, dscp.TRIMMED)[:138]
        copies = []
        for _ in range(2 if rng.random() < duplication else 1):
            copy = bytearray(frame)
            if rng.random() < corruption:
                copy[rng.randrange(len(copy))] ^= 1 << rng.randrange(8)
            copies.append((ONE_WAY + rng.randrange(jitter_us * US + 1), bytes(copy)))
        return copies

    return channel


def transfer(pair, rng, lengths):
    pair.qps[1].post_receives(len(lengths))
    messages = [(rng.randbytes(length), *pair.target(length)) for length in lengths]
    for number, (data, _, rkey) in enumerate(messages):
        pair.post(data, rkey, immediate=number)
    while len(pair.errors) < len(messages) and pair.now < SECOND:
        pair.run(pair.now + MS)
    assert len(pair.errors) == len(messages)
    for (data, region, _), error in zip(messages, pair.errors, strict=True):
        assert len(region.writes) == len(set(region.writes))
        if error is None:
            assert region.data == data
        else:
            assert error.startswith(("retry limit exceeded", "flushed"))
    assert pair.immediates == list(range(len(pair.immediates)))
    assert len(pair.immediates) >= pair.errors.count(None)


@settings(max_examples=150)
@given(
    st.integers(0, 2**32), sizes, shares, shares, shares, shares, st.sampled_from([0, 3, 100]),
    first_psns,
)  # fmt: skip
def test_writes_survive_a_hostile_channel(
    seed, lengths, loss, duplication, corruption, trimming, jitter_us, first_psn
):
    rng = random.Random(seed)
    channel = hostile(rng, loss, duplication, corruption, trimming, jitter_us)
    pair = Pair(channel, first_psn=first_psn, exponential_retries=10)
    transfer(pair, rng, lengths)
    assert pair.errors == [None] * len(lengths)


@settings(max_examples=40)
@given(st.integers(0, 2**32), sizes, st.sampled_from([0.6, 0.9, 0.99, 1]))
def test_overwhelming_loss_never_gives_a_wrong_success(seed, lengths, loss):
    rng = random.Random(seed)
    pair = Pair(hostile(rng, loss, 0.1, 0.1, 0, 20), linear_retries=2, exponential_retries=0)
    transfer(pair, rng, lengths)
    assert loss < 1 or None not in pair.errors


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_forged_packets_with_a_good_icrc_crash_nothing_and_stay_in_bounds(seed):
    rng = random.Random(seed)

    def forging(frame):
        forged = bytearray(frame[:-4])
        for _ in range(rng.randint(1, 4)):
            forged[rng.randrange(54, min(len(forged), 150))] = rng.choice(
                [0, 255, rng.randrange(256)]
            )
        forged += icrc.compute(bytes(forged), 54, b"")
        cut = rng.choice([len(forged)] * 3 + [rng.randrange(len(forged))])
        return [(ONE_WAY - US, bytes(forged[:cut])), *perfect(frame)]

    pair = Pair(forging)
    region, rkey = pair.target(5000)
    pair.qps[1].post_receives(1)
    pair.post(bytes(5000), rkey, immediate=1)
    pair.nics[1].set_carrier(1, False)
    pair.run(400 * US)
    assert len(region.data) == 5000
    assert all(0 <= offset < 5000 for offset in region.writes)

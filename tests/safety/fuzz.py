"""Seeded mutated frames through the cables and the generated switch. Run under a sanitizer."""

import random

from tests.dataplane.switch import corpus
from tests.dataplane.switch.bench import Bench


def mutated(rng, frame):
    data = bytearray(frame)
    for _ in range(rng.randrange(4)):
        data[rng.randrange(min(len(data), 80))] = rng.choice(
            [0, 1, 41, 43, 255, rng.randrange(256)]
        )
    if rng.random() < 0.1:
        data += rng.randbytes(rng.randrange(9000))
    return bytes(data[: rng.choice([len(data), len(data), rng.randrange(len(data))])])


if __name__ == "__main__":
    rng, seeds, bench = random.Random(1), corpus.frames(), Bench()
    # Loss makes the cables read each frame too.
    bench.engine.impair(0, range(2 * corpus.PORTS), 0.2)
    forwarded = 0
    for _ in range(300):
        burst = [(port, mutated(rng, frame)) for port, frame in rng.choices(seeds, k=100)]
        forwarded += len(bench.send(burst))
    bench.engine.close()
    print(forwarded)

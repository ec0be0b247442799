"""`python -m benchmarks.soak`: a live lab under random faults, with its memory and disk watched.

It fails if a transfer does, if memory grows once warm, or if the lab's folder passes its bound.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from octoplane.cli import options
from octoplane.lab.live.client import Message, ask
from octoplane.lab.live.journal import MAX_FILE_BYTES

_OCTOPLANE = [sys.executable, "-m", "octoplane"]
_MIB = 1 << 20
_MAX_GROWTH = 0.03
_MAX_DISK_BYTES = 2 * MAX_FILE_BYTES + _MIB
# Each fault stays within one plane, so with this many standing the NICs are never partitioned.
_MAX_STANDING = 3
_TICK_S = 1.0


def _memory_bytes(root: int) -> int:
    """Of a process and its descendants. Anonymous pages only: the share of a library that a
    process is charged for depends on what else the machine runs."""
    children: dict[int, list[int]] = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(entry.name))
    total, family = 0, [root]
    for pid in family:
        family += children.get(pid, [])
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])
    return total << 10


def _random_fault(rng: random.Random, names: Message, planes: int) -> dict[str, Any]:
    link, switch = rng.choice(names["links"]), rng.choice(names["switches"])
    faults: list[dict[str, Any]] = [
        {"kind": "link_down", "link": link, "one_way": rng.random() < 0.3},
        {"kind": "link_flap", "link": link, "down": "20us", "up": "30us", "count": 4},
        {"kind": "switch_reboot", "switch": switch, "for": "100us"},
        {"kind": "blackhole", "switch": switch},
        {"kind": "loss", "link": link, "rate": f"{rng.choice([1, 5, 20])}%"},
        {"kind": "plane_down", "plane": rng.randrange(planes)},
    ]
    return rng.choice(faults)


def _soak(name: str, out: Path, seconds: float, rng: random.Random) -> bool:
    names, started_s = ask(name, "names"), time.monotonic()
    memory, disk, faults = [], [0], 0
    while time.monotonic() < started_s + seconds:
        status = ask(name, "status")
        if len(status["faults"]) < _MAX_STANDING and rng.random() < 0.6:
            ask(name, "fault", fault=_random_fault(rng, names, len(status["plane_bytes"])))
            faults += 1
        elif len(status["faults"]) >= _MAX_STANDING:
            ask(name, "repair", all=True)
        memory.append(_memory_bytes(status["pid"]))
        with suppress(FileNotFoundError):  # The log is being rotated.
            disk.append(sum(path.stat().st_size for path in out.iterdir()))
        time.sleep(_TICK_S)
    status = ask(name, "status")
    quarter = max(1, len(memory) // 4)
    # Medians, since a switch that is rebooting has a process fewer.
    warm, last = (sorted(memory[n * quarter :][:quarter])[quarter // 2] for n in (1, 3))
    checks = {
        f"{status['bytes_verified'] / _MIB:,.0f} MiB verified in {status['rounds']} rounds, "
        f"{status['flows_failed']} transfers failed": status["ok"] and status["rounds"] > 0,
        f"memory {warm / _MIB:.1f} MiB in the second quarter, {last / _MIB:.1f} MiB in the last": (
            last <= warm * (1 + _MAX_GROWTH)
        ),
        f"disk at most {max(disk) / _MIB:.1f} MiB": max(disk) <= _MAX_DISK_BYTES,
    }
    click.echo(f"{faults} faults in {status['t_us']:,.0f} µs of fabric time")
    for finding, held in checks.items():
        click.echo(f"{'ok  ' if held else 'FAIL'}  {finding}")
    return all(checks.values())


@click.command()
@click.option("--minutes", type=click.FloatRange(0.25, 1440), default=10, show_default=True)
@options.backend
@options.seed
def main(minutes: float, backend: str, seed: int | None) -> None:
    """Keep the `live` scenario up under random faults."""
    name = f"soak-{os.getpid()}"
    with tempfile.TemporaryDirectory() as out:
        up = [*_OCTOPLANE, "up", "--detach", "--name", name, "--backend", backend, "--out", out]
        if status := subprocess.run(up, check=False).returncode:
            sys.exit(status)
        try:
            held = _soak(name, Path(out), 60 * minutes, random.Random(seed or 0))
        finally:
            down = [*_OCTOPLANE, "down", "--name", name]
            status = subprocess.run(down, check=False, stdout=subprocess.DEVNULL).returncode
    sys.exit(status or not held)


if __name__ == "__main__":
    main()

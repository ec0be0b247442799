"""Copies a live lab's capture to a file, a pipe or Wireshark."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from octoctl.model.errors import InputError, LabError
from octoplane.folders.single_file import is_capture, require_replaceable
from octoplane.lab.live.client import asking
from octoplane.lab.live.wireshark import PLUGIN
from octoplane.records.writing import give_to_invoker
from octoplane.scenario.quantities import format_bytes, parse_bytes
from octoplane.views.explain import pcapng

_log = logging.getLogger(__name__)

_MIN_LIMIT_BYTES = 1024


def copy_link(
    name: str,
    link: tuple[str, str],
    sink: AbstractContextManager[IO[bytes]],
    limit: str,
    count: int | None = None,
) -> str:
    """Copies whole blocks, so that the capture is valid wherever it stops. Returns a summary."""
    try:
        max_bytes = parse_bytes(limit)
    except ValueError as error:
        raise InputError(f"limit: {error}") from None
    if max_bytes < _MIN_LIMIT_BYTES:
        raise InputError(f"limit: {limit} holds no frame; give at least 1KiB")
    frames, written, reason = 0, 0, "the lab went down"
    try:
        with asking(name, "capture", link=link) as (_, stream), sink as out:
            for kind, block in pcapng.read_blocks(stream, "what the lab sent"):
                if kind == pcapng.PACKET and written + len(block) > max_bytes:
                    reason = f"the limit is {format_bytes(max_bytes)} (--limit)"
                    break
                out.write(block)
                out.flush()
                written += len(block)
                frames += kind == pcapng.PACKET
                if frames == count:
                    reason = "as asked"
                    break
    except BrokenPipeError:
        reason = "the reader closed"
    except KeyboardInterrupt:
        reason = "interrupted"
    except OSError as error:
        raise LabError(f"cannot write the capture: {error.strerror}") from None
    return f"Stopped after {frames:,} frames, {format_bytes(written)}: {reason}"


@contextmanager
def file(path: Path | None, force: bool, inputs: Iterable[Path] = ()) -> Iterator[IO[bytes]]:
    """Opens a file for a capture, or standard output if the path is None or `-`."""
    if path is None or str(path) == "-":
        opened = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
    else:
        # A pipe or a device holds nothing that could be lost.
        if os.path.isfile(path) and path.stat().st_size:
            require_replaceable(path, force=force, inputs=inputs, is_ours=is_capture)
        try:
            is_new = not os.path.lexists(path)
            opened = path.open("wb")
            _log.info("writing the capture to %s", path)
            if is_new:
                give_to_invoker(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    with opened:
        yield opened


@contextmanager
def wireshark() -> Iterator[IO[bytes]]:
    """Starts Wireshark and yields its input. The window stays open when the capture ends."""
    if shutil.which("wireshark") is None:
        raise InputError(
            "wireshark is missing (apt-get install wireshark); or pass -w FILE, "
            "or pipe into `tshark -r -`"
        )
    command = ["wireshark", "-k", "-i", "-", "-X", f"lua_script:{PLUGIN}"]
    _log.info("running %s", " ".join(command))
    window = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    assert window.stdin is not None
    try:
        yield window.stdin
    finally:
        with suppress(BrokenPipeError):
            window.stdin.close()

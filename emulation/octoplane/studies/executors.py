"""Where a sweep's points run. They run in other processes, so a crash costs only one point,
and the threads of a Dask worker do not wait for one interpreter."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import Any, Final

from octoctl.model.errors import InputError
from octoplane.studies.point import Point, Record

# Each point's position and record, in the order that they finish. Closing it stops the rest.
Records = Generator[tuple[int, Record], None, None]

_CONNECT_TIMEOUT_S: Final = 10


class Runner:
    """A process that runs points one after another. If it dies, the next point gets a new one."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[str] | None = None
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115  `close` closes it.

    def run(self, point: Point) -> Record:
        child = self._child = self._child or self._start()
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            print(json.dumps(point), file=child.stdin, flush=True)
            return Record(*json.loads(child.stdout.readline()))
        except (OSError, ValueError):
            self._end()
        self._complaints.seek(0)
        said = self._complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Record(None, f"the run crashed with status {child.returncode}: {said}".rstrip(": "))

    def kill(self) -> None:
        """Kills the process. Unlike `close`, it is safe to call from another thread."""
        if child := self._child:
            child.kill()

    def close(self) -> None:
        self.kill()
        self._end()
        self._complaints.close()

    def _start(self) -> "subprocess.Popen[str]":
        self._complaints.seek(0)
        self._complaints.truncate()
        # Python would import from the current folder before anywhere else.
        program = f"import sys; del sys.path[0]; from {Point.__module__} import serve; serve()"
        pipe = subprocess.PIPE
        command = [sys.executable, "-c", program]
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._complaints, text=True
        )

    def _end(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError):
                child.communicate()


def run_locally(points: Sequence[Point], jobs: int) -> Records:
    runners = [Runner() for _ in range(min(jobs, len(points)))]
    idle: SimpleQueue[Runner] = SimpleQueue()
    for runner in runners:
        idle.put(runner)

    def run(point: Point) -> Record:
        runner = idle.get()
        try:
            return runner.run(point)
        finally:
            idle.put(runner)

    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {pool.submit(run, point): position for position, point in enumerate(points)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for runner in runners:
            runner.kill()
        pool.shutdown()
        for runner in runners:
            runner.close()


def run_on_dask(points: Sequence[Point], address: str) -> Records:
    """Workers need Octoplane, and any file that the scenario names at the same path."""
    try:
        distributed: Any = import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'octoplane[dask]'") from None
    try:
        # A client that cannot read its address hangs as it closes, so the address is read first.
        distributed.comm.get_address_host_port(address)
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        # As text, because Dask looks inside tuples and dictionaries for tasks.
        futures = client.map(_run_text, [json.dumps(point) for point in points], pure=False)
        positions = {future.key: position for position, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                record = future.result()
            except Exception as error:  # A lost worker, or one without Octoplane.
                record = Record(None, f"on Dask: {type(error).__name__}: {error}")
            yield positions[future.key], record


def _run_text(point: str) -> Record:
    with closing(Runner()) as runner:
        return runner.run(Point(*json.loads(point)))

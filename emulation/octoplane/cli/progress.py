"""A progress bar fed by the event log, with faults announced as they strike."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from octoplane.records.event_log import Event, Listener

_MAX_ANNOUNCED = 12


@contextmanager
def showing_progress(console: Console, total_bytes: int) -> Iterator[Listener]:
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    announced: dict[int, str] = {}
    job_events = count()
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task("Building the fabric", total=None)

        def listen(event: Event) -> None:
            kind, when = event["event"], f"{event['t_us']:8,.1f} µs"
            if kind == "start" and event["slowdown"]:
                console.print(f"Slowdown: {event['slowdown']:,}")
            elif kind == "sample":
                placed = sum(event["plane_bytes"])
                progress.update(task, description=when, total=total_bytes, completed=placed)
            elif kind == "fault" and len(announced) < _MAX_ANNOUNCED:
                announced[event["outage"]] = f"{event['kind']} {event['target']}"
                console.print(f"{when}  fault   {announced[event['outage']]}", style="red")
            elif kind == "repair" and event["outage"] in announced:
                console.print(f"{when}  repair  {announced[event['outage']]}", style="cyan")
            elif kind == "job" and next(job_events) < 2 * _MAX_ANNOUNCED:
                cubes = f" on cubes {event['cubes']}" if event["cubes"] else ""
                cause = f": {event['cause']}" if event["cause"] else ""
                state = event["state"].replace("_", " ")
                console.print(f"{when}  job {event['job']}   {state}{cubes}{cause}")

        yield listen

"""The options and arguments of the commands that reach a live lab, and their completion."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import click

from octoctl.model.errors import OctoplaneError
from octoplane.lab.live.address import DEFAULT_NAME, running_labs
from octoplane.lab.live.client import Message, ask

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(choices: Callable[[click.Context], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        with suppress(OctoplaneError):
            return [choice for choice in choices(context) if choice.startswith(typed)]
        return []

    return complete


def inputs_of(name: str) -> list[Path]:
    """Returns the files that a running lab reads, which no command may replace."""
    return [Path(path) for path in ask(name, "status").get("inputs", ())]


def _names(context: click.Context) -> Message:
    return ask(context.params.get("name") or DEFAULT_NAME, "names")


def _nodes(context: click.Context) -> list[str]:
    names = _names(context)
    return [*names["nics"], *names["switches"]]


def _neighbours(context: click.Context, node: object) -> list[str]:
    return [b if a == node else a for a, b in _names(context)["links"] if node in (a, b)]


def _words(context: click.Context) -> list[str]:
    """Completes the next word of `link A B`, `switch S` or `plane P`. The first is optional."""
    words = context.params.get("words") or ()
    if not words:
        return _nodes(context)
    if words[-1] in ("link", "switch"):
        return _nodes(context) if words[-1] == "link" else _names(context)["switches"]
    return _neighbours(context, words[-1])


nics = _completer(lambda context: _names(context)["nics"])
switches = _completer(lambda context: _names(context)["switches"])
nodes = _completer(_nodes)
far_ends = _completer(lambda context: _neighbours(context, context.params.get("a")))
words = _completer(_words)

name = click.option(
    "--name",
    default=DEFAULT_NAME,
    metavar="N",
    shell_complete=_completer(lambda _: running_labs()),
    help="Which lab, when there is more than one.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
near_end = click.argument("a", shell_complete=nodes)
far_end = click.argument("b", shell_complete=far_ends)
switch = click.argument("switch", shell_complete=switches)

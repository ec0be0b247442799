"""Options that `compare` and `perf` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

backend = click.option(
    "--backend",
    type=click.Choice(["auto", "bmv2", "native", "virtual"], case_sensitive=False),
    default="virtual",
    help="The default is virtual, whose timings are exact.",
)


def part(name: str, *, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(
        f"--{name}",
        metavar="X",
        multiple=multiple,
        help=f"A kind of {name}, or its keys as a YAML mapping.{' Repeat it.' * multiple}",
    )

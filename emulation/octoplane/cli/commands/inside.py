"""Commands that look inside a live lab, at its hosts, its switches and its cables."""

import os
import sys
import time
from pathlib import Path
from typing import NoReturn

import click

from octoctl.model.errors import InputError
from octoplane.backends.mininet.nsenter import Namespace
from octoplane.cli import lab_options
from octoplane.lab.live.client import ask


def _exec_in(namespace: Namespace, program: list[str]) -> NoReturn:
    from octoplane.backends.mininet.seal import environment

    command = namespace.command(program)
    try:
        os.execvpe(command[0], command, environment())
    except FileNotFoundError:
        raise InputError("nsenter is missing (apt-get install util-linux)") from None


@click.command("exec", context_settings={"allow_interspersed_args": False})
@lab_options.name
@click.argument("node", shell_complete=lab_options.nodes)
@click.argument("command", nargs=-1, required=True)
def exec_(name: str, node: str, command: tuple[str, ...]) -> None:
    """Run COMMAND in the network namespace of NODE of a live lab.

    One quoted argument with spaces is run by sh. The exit status is the command's.
    """
    program = list(command)
    if program[0] == "--name" and len(program) > 2:
        _, name, *program = program
    if program[0] == "--" and len(program) > 1:
        del program[0]
    if len(program) == 1 and " " in program[0] and not os.path.exists(program[0]):
        program = ["sh", "-c", *program]
    _exec_in(Namespace(**ask(name, "enter", node=node)), program)


@click.command()
@lab_options.switch
@lab_options.name
def shell(switch: str, name: str) -> None:
    """Open p4runtime-shell on SWITCH of a live lab."""
    namespace = Namespace(**ask(name, "enter", node=switch, switch=True))
    _exec_in(
        namespace,
        [
            *(sys.executable, "-m", "p4runtime_sh", f"--grpc-addr={namespace.grpc_address}"),
            # Above the controller's and any earlier shell's, so that this one may write.
            *(f"--device-id={namespace.device_id}", f"--election-id=1,{time.time_ns()}"),
        ],
    )


@click.command()
@lab_options.near_end
@lab_options.far_end
@click.option(
    "-w",
    "--write",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="Write to FILE, or with - to standard output.",
)
@click.option("-c", "--count", type=click.IntRange(1), metavar="N", help="Stop after N frames.")
@click.option(
    "--limit", default="256MiB", show_default=True, metavar="SIZE", help="Stop at this size."
)
@click.option("--force", is_flag=True, help="Replace FILE if it is an earlier capture.")
@lab_options.name
def capture(
    a: str, b: str, write: Path | None, count: int | None, limit: str, force: bool, name: str
) -> None:
    """Stream pcapng of the link between A and B of a live lab.

    From a terminal it opens Wireshark. Into a pipe or a file, it writes to standard output.
    """
    from octoplane.lab.live import capture as live

    if write is None and sys.stdout.isatty():
        sink = live.wireshark()
    else:
        sink = live.file(write, force, lab_options.inputs_of(name) if force else ())
    click.echo(live.copy_link(name, (a, b), sink, limit, count), err=True)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="")
def extcap(arguments: tuple[str, ...]) -> None:
    """List the links of live labs in Wireshark's own window.

    This installs a small script in your Wireshark folders, which calls this command back.
    """
    from octoplane.lab.live import extcap as protocol

    if arguments:
        protocol.answer(arguments)
        return
    for path in protocol.install():
        click.echo(f"Installed {path}")
    click.echo("In Wireshark, choose Capture > Refresh Interfaces while a lab is up.")


COMMANDS = (exec_, shell, capture, extcap)

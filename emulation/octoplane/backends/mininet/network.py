"""The Mininet network: a host for each NIC, a node for each switch, and the cables' namespace.

A link is two veth pairs, one from each of its ends to the cable relay. On `native` the switches
run inside the relay, and their interfaces only show copies of their frames.
"""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from mininet.link import Link
from mininet.net import Mininet
from mininet.node import Node

from octoctl.model.errors import LabError
from octoctl.model.fabric import End, Fabric, Wire
from octoplane.backends.mininet.processes import in_network_of

# Room for a 4 KiB payload, its headers and the longest SRH.
_MTU = 5000
_LONGEST_NAME = 15
# Names that we make up start with an underscore, which keeps them apart from a user's.
_CABLES = "_cables"


class _BatchedLink(Link):  # type: ignore[misc]
    """Mininet would run several commands for each link. `Network` makes them all in one."""

    def makeIntfPair(self, *_: object, **__: object) -> None:
        pass


class _SwitchNode(Node):  # type: ignore[misc]
    """A switch's node in Mininet.

    It has no namespace of its own to hold open, so it does without Mininet's shell.
    """

    def startShell(self, *_: object) -> None:
        self.pid = os.getpid()


class Network:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._switch_numbers = {name: number for number, name in enumerate(fabric.switches)}
        # Otherwise Mininet raises limits and sysctls for the whole machine.
        Mininet.inited = True
        self.mininet: Any = Mininet(controller=None, build=False)
        self.cables_pid: int = self.mininet.addHost(_CABLES, ip=None).pid
        for nic in fabric.nics:
            self.mininet.addHost(nic, ip=None)
        for switch in fabric.switches:
            self.mininet.addSwitch(switch, cls=_SwitchNode)
        self._add_veths()

    def pid(self, node: str) -> int:
        """A process in the node's network namespace. Switches share the lab's."""
        return int(self.mininet[node].pid)

    def interface(self, end: End) -> str:
        if self._fabric.is_nic(end.node):
            return f"{end.node}-eth{end.port}"
        name = f"{end.node}-eth{end.port}"
        fits = len(name) <= _LONGEST_NAME and name.replace("-", "").isalnum() and name.isascii()
        return name if fits else f"_{self._switch_numbers[end.node]}-eth{end.port}"

    @staticmethod
    def cable_interface(wire: Wire) -> str:
        """The relay's end of the veth pair to the node that `wire` leaves."""
        return f"cable{wire.index}"

    def ifindices(self, node: str) -> list[int]:
        """By port. The caller must be in the node's namespace."""
        wires = self._fabric.ports(node)
        return [socket.if_nametoindex(self.interface(wire.src)) for wire in wires]

    def _add_veths(self) -> None:
        fabric = self._fabric
        interfaces: dict[int, list[str]] = {os.getpid(): ["lo"], self.cables_pid: []}
        interfaces |= {self.pid(nic): ["lo"] for nic in fabric.nics}
        for pid in interfaces:
            # The kernel's own IPv6 would put neighbour discovery on the wires.
            with in_network_of(pid), suppress(FileNotFoundError):
                Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        commands = []
        for wire in fabric.wires:
            node, near, far = wire.src.node, self.interface(wire.src), self.cable_interface(wire)
            pid = self.pid(node) if fabric.is_nic(node) else os.getpid()
            shape = f"mtu {_MTU} numtxqueues 1 numrxqueues 1"
            commands.append(
                f"link add name {near} {shape} netns {pid} "
                f"type veth peer name {far} {shape} netns {self.cables_pid}"
            )
            interfaces[pid].append(near)
            interfaces[self.cables_pid].append(far)
            self.mininet.addLink(
                node, _CABLES, cls=_BatchedLink, intfName1=near, intfName2=far, up=None
            )
        _ip(commands)
        for pid, names in interfaces.items():
            with in_network_of(pid):
                _ip([f"link set dev {name} up" for name in names])


def _ip(commands: list[str]) -> None:
    run_tool(["ip", "-batch", "-"], "\n".join(commands))


def run_tool(command: list[str], stdin: str = "") -> None:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"{command[0]} failed while the lab was built: {done.stderr.strip()}")

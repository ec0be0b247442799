"""Running a program of the user's inside a lab."""

import os
from typing import NamedTuple


class Namespace(NamedTuple):
    """What another process needs to enter a node's namespaces.

    `lab_pid` is the machine's number for the process that made the namespaces, and `node_pid` the
    lab's own number for one in the node's. A NIC serves no P4Runtime.
    """

    lab_pid: int
    node_pid: int
    grpc_address: str | None
    device_id: int | None

    def command(self, program: list[str]) -> list[str]:
        """It joins the lab's PID namespace too, so the program ends when the lab does."""
        lab = f"/proc/{self.lab_pid}/ns"
        as_root = [] if os.geteuid() == 0 else [f"--user={lab}/user", "--preserve-credentials"]
        return [
            *("nsenter", *as_root, f"--mount={lab}/mnt", f"--pid={lab}/pid_for_children"),
            *("nsenter", f"--net=/proc/{self.node_pid}/ns/net"),
            # Joining a mount namespace moves a process to its root.
            *("env", f"--chdir={os.getcwd()}", "--", *program),
        ]

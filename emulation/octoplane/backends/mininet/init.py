"""The first process of a lab. It ends, and so ends the lab, when the user's process does.

Arguments are descriptors: the lifeline and the supervisor's connection.
"""

import os
import sys
import threading
from multiprocessing.connection import Connection

from octoplane.backends.mininet.processes import fork


def main(lifeline: Connection, control: Connection) -> None:
    def keep() -> None:
        # Imported in the child, so that the lifeline is watched from the first moment.
        from octoplane.backends.mininet.supervisor import run_supervisor

        run_supervisor(control)

    supervisor = fork(keep, closing=[lifeline])

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    while os.wait()[0] != supervisor:
        pass


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), Connection(int(sys.argv[2])))

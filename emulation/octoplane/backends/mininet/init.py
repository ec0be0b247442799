"""The first process of a lab. It ends, and so ends the lab, when the user's process does.

Arguments are descriptors: the lifeline, the keeper's connection, then one for each agent.
"""

import os
import sys
import threading
from multiprocessing.connection import Connection

from octoplane.backends.mininet.processes import fork


def main(descriptors: list[int]) -> None:
    lifeline, *connections = map(Connection, descriptors)

    def keep() -> None:
        # Imported in the child, so that the lifeline is watched from the first moment.
        from octoplane.backends.mininet.keeper import run_keeper

        run_keeper(connections[0], connections[1:])

    keeper = fork(keep, closing=[lifeline])
    for connection in connections:
        connection.close()

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    while os.wait()[0] != keeper:
        pass


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]])

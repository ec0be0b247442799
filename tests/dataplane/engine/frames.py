from octoctl.model.units import NEVER
from octoplane.dataplane.engine.batch import Inbox


def collect(engine, before_ps):
    """The next batch of frames to reach NIC ports: time, port and bytes."""
    inbox, batch = Inbox(), []
    engine.collect(before_ps, inbox)
    while inbox.time_ps < NEVER:
        batch.append((inbox.time_ps, inbox.port, inbox.take()))
    return batch

"""A blank switch behind a P4Runtime server on loopback."""

from types import SimpleNamespace

import grpc
import pytest

from octoplane.dataplane.switch.server import serve
from octoplane.dataplane.switch.target import Target
from tests.dataplane.switch.bench import Bench
from tests.dataplane.switch.client import DEVICE, Client


@pytest.fixture
def served():
    """`join` opens a client's stream. The server has a second switch, whose id is one more."""
    bench = Bench(entries=[])
    target = Target(bench.device)
    target.wipe()
    server, port = serve({DEVICE: target, DEVICE + 1: Target(Bench().device)}, "127.0.0.1:0")
    address, clients = f"127.0.0.1:{port}", []
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:

        def join(election_id, role=""):
            clients.append(Client(channel, election_id, role))
            return clients[-1]

        yield SimpleNamespace(bench=bench, target=target, address=address, join=join)
        for client in clients:
            client.requests.put(None)
    server.stop(None).wait()

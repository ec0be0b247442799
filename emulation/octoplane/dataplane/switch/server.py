"""A P4Runtime server for native switches. One server holds them all, by device id."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import grpc
from google.rpc import code_pb2, status_pb2
from p4.v1 import p4runtime_pb2, p4runtime_pb2_grpc

from octoctl.model.errors import InputError
from octoctl.p4rt.entry import EntryError
from octoplane.dataplane.switch.arbitration import Client, Election, election_id
from octoplane.dataplane.switch.target import Target, verify

_API_VERSION = "1.4.1"
# Each open stream holds a thread, so the limit on streams leaves some for reads and writes.
MAX_STREAMS = 256
_THREADS = MAX_STREAMS + 16
_ENTITIES_PER_RESPONSE = 1000  # A client takes 4 MB in one message.


def serve(targets: Mapping[int, Target], address: str) -> tuple[Any, int]:
    """Returns the running server and its port."""
    server = grpc.server(ThreadPoolExecutor(_THREADS))
    p4runtime_pb2_grpc.add_P4RuntimeServicer_to_server(_Service(targets), server)
    port = server.add_insecure_port(address)
    server.start()
    return server, port


class _Service(p4runtime_pb2_grpc.P4RuntimeServicer):  # type: ignore[misc]
    def __init__(self, targets: Mapping[int, Target]) -> None:
        self._targets = targets
        self._streams = threading.Semaphore(MAX_STREAMS)

    def Capabilities(self, request: Any, context: Any) -> Any:
        return p4runtime_pb2.CapabilitiesResponse(p4runtime_api_version=_API_VERSION)

    def StreamChannel(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        with _refusals(context):
            if not self._streams.acquire(blocking=False):
                raise EntryError(f"{MAX_STREAMS} streams are open already", "RESOURCE_EXHAUSTED")
            # Other clients' doings must reach this one while it is silent, so a second thread
            # does the listening.
            outbox: SimpleQueue[Any] = SimpleQueue()
            threading.Thread(target=self._listen, args=(requests, outbox.put), daemon=True).start()
            while (message := outbox.get()) is not None:
                if isinstance(message, InputError):
                    raise message
                yield message

    def SetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        with _refusals(context), self._as_primary(request) as target:
            if request.action == request.VERIFY:
                verify(request.config)
            elif request.action == request.VERIFY_AND_SAVE:
                target.save(verify(request.config))
            elif request.action == request.VERIFY_AND_COMMIT:
                target.install(verify(request.config))
            elif request.action == request.COMMIT:
                if request.HasField("config"):
                    raise EntryError("COMMIT starts the saved config, and takes none of its own")
                target.commit()
            elif request.action == request.RECONCILE_AND_COMMIT:
                raise EntryError("RECONCILE_AND_COMMIT is not supported", "UNIMPLEMENTED")
            else:
                raise EntryError("the request has no action")
        return p4runtime_pb2.SetForwardingPipelineConfigResponse()

    def GetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        reply = p4runtime_pb2.GetForwardingPipelineConfigResponse()
        with _refusals(context):
            config = self._target(request.device_id).config
        if config is not None:
            reply.config.CopyFrom(config.message)
            if request.response_type in (request.COOKIE_ONLY, request.P4INFO_AND_COOKIE):
                reply.config.ClearField("p4_device_config")
            if request.response_type in (request.COOKIE_ONLY, request.DEVICE_CONFIG_AND_COOKIE):
                reply.config.ClearField("p4info")
        return reply

    def Write(self, request: Any, context: Any) -> Any:
        with _refusals(context), self._as_primary(request) as target:
            target.entities()  # A missing pipeline fails the whole request, not each update.
            if request.atomicity != request.CONTINUE_ON_ERROR:
                raise EntryError("the only atomicity is CONTINUE_ON_ERROR", "UNIMPLEMENTED")
            outcomes = _attempt(target.write, request.updates)
        _report(outcomes, context)
        return p4runtime_pb2.WriteResponse()

    def Read(self, request: Any, context: Any) -> Iterator[Any]:
        found: list[Any] = []
        with _refusals(context):
            target = self._target(request.device_id)
            with target.lock:
                read = target.entities().read
                outcomes = _attempt(lambda entity: found.extend(read(entity)), request.entities)
        # An empty result is still one response.
        for start in range(0, len(found) or 1, _ENTITIES_PER_RESPONSE):
            yield p4runtime_pb2.ReadResponse(entities=found[start : start + _ENTITIES_PER_RESPONSE])
        _report(outcomes, context)

    def _listen(self, requests: Iterator[Any], send: Callable[[Any], None]) -> None:
        """Serve one stream's requests. The last thing sent is None, or the error that ends it."""
        client: Client | None = None
        ending: InputError | None = None
        try:
            for request in requests:
                update = _arbitration(request, client)
                target = self._target(update.device_id)
                with target.lock:
                    client = client or Client(update.device_id, update.role.name, send)
                    election = target.elections.setdefault(client.role, Election())
                    election.bid(client, election_id(update))
        except InputError as error:
            ending = error
        except grpc.RpcError:
            pass  # The client has gone.
        finally:
            # It leaves before its stream ends, so that it may come straight back with its id.
            if client is not None:
                with target.lock:
                    election.leave(client)
            self._streams.release()
            send(ending)

    def _target(self, device_id: int) -> Target:
        if device_id not in self._targets:
            raise EntryError(f"no switch has device id {device_id}", "NOT_FOUND")
        return self._targets[device_id]

    @contextmanager
    def _as_primary(self, request: Any) -> Iterator[Target]:
        """Acts for the primary client, under the lock so that no other is elected mid-write."""
        target = self._target(request.device_id)
        _refuse_role_id(request.role_id)
        with target.lock:
            target.require_primary(request.role, election_id(request))
            yield target


def _arbitration(request: Any, client: Client | None) -> Any:
    """Returns the arbitration update in a stream's request, if `client` may send it."""
    if not request.HasField("arbitration"):
        raise EntryError("only arbitration is streamed", "UNIMPLEMENTED")
    update = request.arbitration
    if client and (update.device_id, update.role.name) != (client.device_id, client.role):
        raise EntryError("a stream cannot change its device or its role", "FAILED_PRECONDITION")
    _refuse_role_id(update.role.id)
    if update.role.HasField("config"):
        raise EntryError("every role has the whole pipeline, so none takes a config")
    return update


def _refuse_role_id(role_id: int) -> None:
    if role_id:
        raise EntryError("numbered roles are not supported: give the role a name", "UNIMPLEMENTED")


def _code(error: InputError) -> str:
    return error.code if isinstance(error, EntryError) else "INVALID_ARGUMENT"


@contextmanager
def _refusals(context: Any) -> Iterator[None]:
    """Turn a refusal into the status of the whole call."""
    try:
        yield
    except InputError as error:
        context.abort(grpc.StatusCode[_code(error)], str(error))


def _attempt(act: Callable[[Any], None], batch: Iterable[Any]) -> list[Any]:
    """Try every part of a batch, and return a `p4.Error` for each."""
    outcomes = []
    for part in batch:
        try:
            act(part)
            outcomes.append(p4runtime_pb2.Error(canonical_code=code_pb2.OK))
        except InputError as error:
            code = code_pb2.Code.Value(_code(error))
            outcomes.append(p4runtime_pb2.Error(canonical_code=code, message=str(error)))
    return outcomes


def _report(outcomes: list[Any], context: Any) -> None:
    """If any part of a batch failed, end the call with UNKNOWN and the outcome of every part."""
    failures = [outcome.message for outcome in outcomes if outcome.canonical_code]
    if failures:
        summary = f"{len(failures)} of {len(outcomes)} failed, the first because {failures[0]}"
        status = status_pb2.Status(code=code_pb2.UNKNOWN, message=summary)
        for outcome in outcomes:
            status.details.add().Pack(outcome)
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.UNKNOWN, summary)

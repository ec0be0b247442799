"""A P4Runtime server for native switches. One server holds them all, by device id."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.rpc import code_pb2, status_pb2
from p4.v1 import p4runtime_pb2, p4runtime_pb2_grpc

from octoctl.errors import InputError
from octoctl.p4rt.codec import Codec
from octoplane.switch.device import Device, EntryError, pipeline_for

_API_VERSION = "1.4.1"
# Each open session holds one.
_THREADS = 64

_ElectionId = tuple[int, int]


@dataclass
class Target:
    """A device and what P4Runtime keeps about it."""

    device: Device
    config: Any = None
    codec: Codec | None = None
    clients: set[_ElectionId] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def wipe(self) -> None:
        with self.lock:
            self.device.load(None)
            self.config = self.codec = None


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

    def Capabilities(self, request: Any, context: Any) -> Any:
        return p4runtime_pb2.CapabilitiesResponse(p4runtime_api_version=_API_VERSION)

    def StreamChannel(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        joined: tuple[Target, _ElectionId] | None = None
        try:
            for request in requests:
                if not request.HasField("arbitration"):
                    context.abort(grpc.StatusCode.UNIMPLEMENTED, "only arbitration is streamed")
                target = self._target(request.arbitration.device_id, context)
                if joined is not None:
                    joined[0].clients.discard(joined[1])
                    joined = None
                election = _election(request.arbitration)
                if election in target.clients:
                    context.abort(grpc.StatusCode.INVALID_ARGUMENT, "that election id is in use")
                target.clients.add(election)
                joined = (target, election)
                reply = p4runtime_pb2.StreamMessageResponse(arbitration=request.arbitration)
                primary = max(target.clients)
                reply.arbitration.election_id.high, reply.arbitration.election_id.low = primary
                if election != primary:
                    reply.arbitration.status.code = code_pb2.ALREADY_EXISTS
                yield reply
        finally:
            if joined is not None:
                joined[0].clients.discard(joined[1])

    def SetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        target = self._as_primary(request, context)
        if request.action not in (request.VERIFY, request.VERIFY_AND_COMMIT):
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "use VERIFY or VERIFY_AND_COMMIT")
        try:
            pipeline = pipeline_for(request.config.p4_device_config.decode())
        except (InputError, ValueError, KeyError, TypeError) as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"unusable BMv2 JSON: {error}")
        if request.action == request.VERIFY_AND_COMMIT:
            with target.lock:
                target.device.load(pipeline)
                target.config = request.config
                target.codec = Codec(request.config.p4info)
        return p4runtime_pb2.SetForwardingPipelineConfigResponse()

    def GetForwardingPipelineConfig(self, request: Any, context: Any) -> Any:
        reply = p4runtime_pb2.GetForwardingPipelineConfigResponse()
        config = self._target(request.device_id, context).config
        if config is not None:
            reply.config.CopyFrom(config)
            if request.response_type in (request.COOKIE_ONLY, request.P4INFO_AND_COOKIE):
                reply.config.ClearField("p4_device_config")
            if request.response_type in (request.COOKIE_ONLY, request.DEVICE_CONFIG_AND_COOKIE):
                reply.config.ClearField("p4info")
        return reply

    def Write(self, request: Any, context: Any) -> Any:
        target = self._as_primary(request, context)
        with target.lock:
            codec = _codec(target, context)
            outcomes = [_apply(target.device, codec, update) for update in request.updates]
        if any(outcome.canonical_code for outcome in outcomes):
            status = status_pb2.Status(code=code_pb2.UNKNOWN, message="some updates failed")
            for outcome in outcomes:
                status.details.add().Pack(outcome)
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            context.abort(grpc.StatusCode.UNKNOWN, status.message)
        return p4runtime_pb2.WriteResponse()

    def Read(self, request: Any, context: Any) -> Iterator[Any]:
        target = self._target(request.device_id, context)
        found: list[Any] = []
        with target.lock:
            codec = _codec(target, context)
            try:
                for entity in request.entities:
                    found += _read(target.device, codec, entity)
            except InputError as error:
                context.abort(grpc.StatusCode[_code(error)], str(error))
        yield p4runtime_pb2.ReadResponse(entities=found)

    def _target(self, device_id: int, context: Any) -> Target:
        if device_id not in self._targets:
            context.abort(grpc.StatusCode.NOT_FOUND, f"no switch has device id {device_id}")
        return self._targets[device_id]

    def _as_primary(self, request: Any, context: Any) -> Target:
        target = self._target(request.device_id, context)
        if _election(request) != max(target.clients, default=None):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "only the primary client may write")
        return target


def _election(message: Any) -> _ElectionId:
    return message.election_id.high, message.election_id.low


def _codec(target: Target, context: Any) -> Codec:
    if target.codec is None:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the switch has no pipeline")
    assert target.codec is not None
    return target.codec


def _code(error: InputError) -> str:
    return error.code if isinstance(error, EntryError) else "INVALID_ARGUMENT"


def _apply(device: Device, codec: Codec, update: Any) -> Any:
    try:
        entry = update.entity.table_entry
        if not update.entity.HasField("table_entry") or entry.is_default_action:
            raise EntryError("only ordinary table entries can be written", "UNIMPLEMENTED")
        if update.type not in (update.INSERT, update.MODIFY, update.DELETE):
            raise EntryError("the update has no type")
        if update.type == update.DELETE:
            entry.ClearField("action")  # P4Runtime ignores it.
        device.write(codec.decode(entry), update.Type.Name(update.type))
    except InputError as error:
        return p4runtime_pb2.Error(
            canonical_code=code_pb2.Code.Value(_code(error)), message=str(error)
        )
    return p4runtime_pb2.Error(canonical_code=code_pb2.OK)


def _read(device: Device, codec: Codec, entity: Any) -> Iterator[Any]:
    if entity.HasField("table_entry"):
        wanted = entity.table_entry
        table = codec.find("table", wanted.table_id).preamble.name if wanted.table_id else None
        key = codec.decode(wanted).key if wanted.match else None
        for entry in device.entries():
            if table in (None, entry.table) and key in (None, entry.key):
                yield p4runtime_pb2.Entity(table_entry=codec.encode(entry))
    elif entity.HasField("counter_entry"):
        yield from _read_counters(device, codec, entity.counter_entry)
    else:
        raise EntryError("only table entries and counters can be read", "UNIMPLEMENTED")


def _read_counters(device: Device, codec: Codec, wanted: Any) -> Iterator[Any]:
    one = [codec.find("counter", wanted.counter_id)] if wanted.counter_id else None
    for counter in one or codec.p4info.counters:
        cells = device.counter(counter.preamble.name)
        for index in [wanted.index.index] if wanted.HasField("index") else range(len(cells)):
            if not 0 <= index < len(cells):
                raise EntryError(f"{counter.preamble.name} has no cell {index}", "OUT_OF_RANGE")
            data = {"packet_count": cells[index][0], "byte_count": cells[index][1]}
            yield p4runtime_pb2.Entity(
                counter_entry={
                    "counter_id": counter.preamble.id,
                    "index": {"index": index},
                    "data": data,
                }
            )

"""What P4Runtime keeps about one switch: its elections and its forwarding pipeline config."""

import threading
from typing import Any, NamedTuple

from octoctl.model.errors import InputError
from octoctl.p4rt.codec import Codec
from octoctl.p4rt.entry import EntryError
from octoplane.dataplane.engine.core import Engine
from octoplane.dataplane.switch.arbitration import Election, ElectionId
from octoplane.dataplane.switch.device import Device, Pipeline, pipeline_for
from octoplane.dataplane.switch.entities import Entities
from octoplane.dataplane.switch.layout import Layout


class Config(NamedTuple):
    """A `ForwardingPipelineConfig` that a switch can run."""

    message: Any
    pipeline: Pipeline
    codec: Codec


def verify(message: Any) -> Config:
    """Compile a config, or raise `InputError` with the reason that it cannot run."""
    if not message.p4_device_config or not message.HasField("p4info"):
        raise InputError("the config needs a P4Info, and BMv2 JSON as its p4_device_config")
    try:
        pipeline = pipeline_for(message.p4_device_config.decode())
    except (InputError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"unusable BMv2 JSON: {cause}") from None
    _check_agreement(message.p4info, pipeline.layout)
    return Config(message, pipeline, Codec(message.p4info))


def _check_agreement(p4info: Any, layout: Layout) -> None:
    """Checks that the P4Info and the BMv2 JSON describe the same program.

    A table may be missing from the JSON, since p4c removes one that is never reached.
    """
    for table in p4info.tables:
        compiled = layout.all_tables.get(table.preamble.name)
        if compiled is not None and len(compiled["key"]) != len(table.match_fields):
            raise InputError(f"the P4Info and the JSON disagree on the key of {compiled['name']}")


class _Saved:
    """A config that awaits its commit. Until then it runs in a switch that has no ports."""

    def __init__(self, config: Config) -> None:
        self.engine = Engine(seed=0)
        self.device = Device(self.engine)
        self.device.load(config.pipeline)
        self.updates: list[Any] = []


class Target:
    """A device as P4Runtime sees it. Hold `lock` for everything but `wipe`, which takes it."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.lock = threading.Lock()
        self.elections = {"": Election()}  # by role
        self.config: Config | None = None  # the one that reads and writes refer to
        self._saved: _Saved | None = None

    def wipe(self) -> None:
        """Lose everything, as in a reboot."""
        with self.lock:
            self._discard_saved()
            self.device.load(None)
            self.config = None
            for election in self.elections.values():
                election.restart()

    def require_primary(self, role: str, claimed: ElectionId | None) -> None:
        if role not in self.elections:
            raise EntryError(f"no client has taken the role {role}", "NOT_FOUND")
        if not self.elections[role].is_primary(claimed):
            raise EntryError("only the primary client may write", "PERMISSION_DENIED")

    def install(self, config: Config) -> None:
        self._discard_saved()
        self.device.load(config.pipeline)
        self.config = config

    def save(self, config: Config) -> None:
        """Saves a config for a later commit.

        Packets go on through the old pipeline, while reads and writes refer to the new.
        """
        self._discard_saved()
        self._saved = _Saved(config)
        self.config = config

    def commit(self) -> None:
        """Start the saved config, and replay the writes made since it was saved."""
        if self._saved is None or self.config is None:
            raise EntryError("no config has been saved", "NOT_FOUND")
        updates = self._saved.updates
        self.install(self.config)
        for update in updates:
            self.write(update)

    def entities(self) -> Entities:
        if self.config is None:
            raise EntryError("the switch has no pipeline", "FAILED_PRECONDITION")
        return Entities(self._saved.device if self._saved else self.device, self.config.codec)

    def write(self, update: Any) -> None:
        self.entities().write(update)
        if self._saved is not None:
            self._saved.updates.append(update)

    def _discard_saved(self) -> None:
        if self._saved is not None:
            self._saved.engine.close()
            self._saved = None

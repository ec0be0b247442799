"""A training iteration on an OCSBCube and on its rivals, by arithmetic. Times are in seconds.

The iteration is one GPU's operations in lockstep: every microbatch forward, every one backward,
then the gradients. Only reconfiguration overlaps compute.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Final, NamedTuple

from octoctl.fabrics.clos.sizing import fewest_tiers
from octoctl.fabrics.optical import power
from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.fabrics.optical.steering import DOMAINS, Operation, Steered, Steering
from octoctl.model.errors import InputError
from octoctl.model.training import Job

# The tp, dp and pp that each model is evaluated with.
DEGREES: Final = {"megatron-5b": (4, 2, 8), "anthropic-52b": (4, 4, 16), "gpt3-175b": (4, 32, 32)}

ONE_SHOT: Final = "OCSBCube, one-shot"
REAL_TIME: Final = "OCSBCube, real-time"
PRE_PLANNED: Final = "OCSBCube, pre-planned"
OCS_FAT_TREE: Final = "OCS fat-tree, pre-planned"
TORUS: Final = "3D torus"
PACKET_FAT_TREE: Final = "packet fat-tree"

# An OCS on sale, Lumentum's R300, joins 300 inputs to 300 outputs.
OCS_PORT_LIMIT: Final = 300

_TORUS_DIMENSIONS: Final = 3
_STEP_LATENCY_S: Final = 1e-6
# Real-time steering is tuned over early iterations. It takes the best of these.
_MIN_SHARES: Final = (0.01, 0.05, 0.1, 0.2, 0.3)
_MAX_OPERATIONS: Final = 10_000
_MAX_GPUS: Final = 1 << 20


class Estimate(NamedTuple):
    iteration_s: float
    reconfigurations: int
    power_w: float
    tokens: int

    @property
    def energy_j(self) -> float:
        return self.power_w * self.iteration_s

    @property
    def tokens_per_joule(self) -> float:
        return self.tokens / self.energy_j


def cube_for(gpus: int, epsilon: float, levels: int | None = None) -> OcsBCube:
    """With a fibre for each peer. Unless told, as many levels up to three as fit exactly."""
    if not 2 <= gpus <= _MAX_GPUS:
        raise InputError(f"tp × dp × pp must be from 2 to {_MAX_GPUS:,} GPUs, not {gpus:,}")
    for count in (levels,) if levels else (3, 2, 1):
        if cube := _cube_of(gpus, epsilon, count):
            return cube
    raise InputError(f"{gpus:,} GPUs do not fill {levels} levels: no radix to that power gives it")


def _cube_of(gpus: int, epsilon: float, levels: int) -> OcsBCube | None:
    radix = round(gpus ** (1 / levels))
    return OcsBCube(levels, radix, radix - 1, epsilon) if radix**levels == gpus else None


def ports_per_ocs(cube: OcsBCube) -> int:
    return cube.radix * cube.fibres


@dataclass(frozen=True)
class Study:
    """The inputs of a sizing study of optical fabrics.

    `tflops` is what one GPU sustains, and `port_limit` the most ports that one OCS has.
    """

    job: Job
    cube: OcsBCube
    tflops: float
    port_limit: int = OCS_PORT_LIMIT

    def __post_init__(self) -> None:
        count = 2 * self.job.slots * (2 * self.job.stage_layers + 1) + 1
        if count > _MAX_OPERATIONS:
            raise InputError(
                f"an iteration has {count:,} operations, and the limit is {_MAX_OPERATIONS:,}; "
                "use fewer microbatches"
            )

    @cached_property
    def operations(self) -> list[Operation]:
        """A domain of one GPU sends nothing, so its compute joins the next operation's."""
        job, found, gap_s = self.job, [], 0.0
        volumes = {
            "tp": job.activation_bytes * 2 * (job.tp - 1) / job.tp,
            "pp": job.shard_bytes * (job.pp > 1),
            "dp": job.sent_bytes()["dp"],
        }
        forward = [("tp", job.attention_flops), ("tp", job.feed_forward_flops)]
        backward = [(domain, 2 * flops) for domain, flops in reversed(forward)]
        stretches = [
            stretch
            for layer in (forward, backward)
            for stretch in (layer * job.stage_layers + [("pp", 0.0)]) * job.slots
        ]
        for domain, flops in (*stretches, ("dp", 0.0)):
            gap_s += flops / (self.tflops * 1e12)
            if volumes[domain]:
                found.append(Operation(domain, volumes[domain], gap_s))
                gap_s = 0.0
        return found

    @cached_property
    def extents(self) -> dict[str, list[int]]:
        """Each domain's size along each level."""
        return self.cube.place({domain: getattr(self.job, domain) for domain in DOMAINS})

    @property
    def buildable(self) -> bool:
        return ports_per_ocs(self.cube) <= self.port_limit

    @property
    def fat_tree_tiers(self) -> int:
        """Of the cheapest OCS fat-tree that the port limit allows."""
        return fewest_tiers(self.cube.gpus, self.port_limit)

    @property
    def warnings(self) -> list[str]:
        if self.buildable:
            return []
        cube = self.cube
        remedy = f"no number of levels brings {cube.gpus:,} GPUs within it; try another job size"
        for levels in range(cube.levels + 1, cube.gpus.bit_length()):
            deeper = _cube_of(cube.gpus, cube.epsilon, levels)
            if deeper and ports_per_ocs(deeper) <= self.port_limit:
                remedy = f"--levels {levels} needs {ports_per_ocs(deeper):,}"
                break
        return [
            f"This OCSBCube cannot be built: each OCS needs {ports_per_ocs(cube):,} ports, "
            f"and the limit is {self.port_limit:,} (--ocs-ports); {remedy}."
        ]

    @property
    def compute_s(self) -> float:
        return sum(operation.gap for operation in self.operations)

    def estimates(self, gpu_bps: int, reconfig_s: float) -> dict[str, Estimate]:
        job, cube, operations = self.job, self.cube, self.operations
        used = [domain for domain in DOMAINS if getattr(job, domain) > 1]
        caps = {
            domain: cube.most_share(sum(extent > 1 for extent in self.extents[domain]))
            for domain in used
        }
        capped = Steering(gpu_bps / 8, reconfig_s, used, caps)
        free = Steering(gpu_bps / 8, reconfig_s, used)
        steps = {"tp": 2 * (job.tp - 1), "dp": 2 * (job.dp - 1), "pp": 1}
        fixed_s = self.compute_s + _STEP_LATENCY_S * sum(steps[op.domain] for op in operations)
        tokens = job.dp * job.microbatches * job.batch * job.shape.sequence

        def estimate(steered: Steered, drawn: power.Power) -> Estimate:
            changes = len(steered.segments) - 1
            return Estimate(fixed_s + steered.time, changes, drawn.total_w, tokens)

        tuned = (capped.real_time(operations, share) for share in _MIN_SHARES)
        # Each dimension of a torus, which is two of a GPU's six links, serves one domain.
        tori = (
            free.fixed(operations, {name: owners.count(name) / len(owners) for name in used})
            for owners in combinations_with_replacement(used, _TORUS_DIMENSIONS)
            if set(owners) == set(used)
        )
        own = power.bcube_power(cube, gpu_bps)
        return {
            ONE_SHOT: estimate(capped.one_shot(operations), own),
            REAL_TIME: estimate(min(tuned, key=lambda steered: steered.time), own),
            PRE_PLANNED: estimate(capped.pre_planned(operations), own),
            OCS_FAT_TREE: estimate(
                free.pre_planned(operations),
                power.ocs_fat_tree_power(cube, gpu_bps, self.fat_tree_tiers),
            ),
            TORUS: estimate(
                min(tori, key=lambda steered: steered.time), power.direct_power(job.gpus, gpu_bps)
            ),
            PACKET_FAT_TREE: estimate(
                free.fixed(operations, dict.fromkeys(used, 1.0)),
                power.packet_fat_tree_power(job.gpus, gpu_bps),
            ),
        }

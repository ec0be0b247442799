"""`kind: training`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from octoctl.model.errors import InputError
from octoctl.model.training import MODELS, Job, Shape, model_named
from octoplane.scenario.fields import AS_WHOLE, Number, Share, Spec, written
from octoplane.scenario.limits import Needs
from octoplane.scenario.workloads import GroupSpec, Setting
from octoplane.workloads.base import Workload

Count = Annotated[int, Field(ge=1, le=1 << 24), AS_WHOLE]


class ShapeSpec(Spec):
    layers: Count
    hidden: Count
    sequence: Count


def _by_name(value: Any) -> Any:
    try:
        return asdict(model_named(value)) if isinstance(value, str) else value
    except InputError as error:
        raise ValueError(str(error)) from None


class TrainingSpec(GroupSpec):
    """Steps of a transformer on tp × dp × pp NICs, one GPU behind each. `dp` defaults to as many
    replicas as fit, `tflops` is what a GPU sustains, and `scale` shrinks bytes and compute."""

    kind: Literal["training"]
    model: Annotated[ShapeSpec, BeforeValidator(_by_name)]
    tp: Count = 1
    dp: Count | None = None
    pp: Count = 1
    ep: Count = 1
    steps: Count = 1
    microbatches: Count = 1
    batch: Count = 1
    topk: Count = 2
    tflops: Number = Field(default=400, ge=1e-3, le=1e9)
    scale: Share = written("100%")

    def job(self, nics: int) -> Job:
        """`nics` counts those that it may use."""
        dp = self.dp or max(1, nics // (self.tp * self.pp))
        shape = Shape(**self.model.model_dump())
        job = Job(shape, self.tp, dp, self.pp, self.ep, self.microbatches, self.batch, self.topk)
        if job.gpus > nics or (self.ranks is not None and job.gpus < nics):
            have = "the fabric has" if self.ranks is None else "ranks lists"
            raise InputError(
                f"tp × dp × pp is {job.tp} × {job.dp} × {job.pp} = {job.gpus} GPUs, "
                f"and {have} {nics} NICs"
            )
        if job.gpus == 1:
            raise InputError("one GPU sends nothing; raise tp, dp or pp")
        return job

    def needs(self, nics: int, directory: Path) -> Needs:
        job = self.job(self.size_of_group(nics))
        phases = 2 * job.slots * (4 * job.stage_layers + 1) + 1
        peers = (job.tp > 1) + (job.dp > 1) + min(2, job.pp - 1) + job.ep - 1
        traffic = Needs(job.gpus * peers, self.steps * phases, phases * job.gpus * job.ep)
        held = (job.tp > 1) * job.activation_bytes + (job.dp > 1) * job.gradient_bytes
        try:
            return traffic + Needs(held_bytes=round(job.gpus * held * self.scale))
        except InputError as error:
            raise InputError(f"{error}; shrink the job with a key such as scale: 0.1%") from None

    def build(self, setting: Setting) -> Workload:
        from octoplane.workloads.training import Training
        from octoplane.workloads.training_step import StepBuilder

        ranks = self.members(setting.fabric)
        job = self.job(len(ranks))
        if not self.scale:
            raise InputError("scale must be above 0")
        step = StepBuilder(job, ranks, self.tflops, self.scale).build()
        name = next((name for name, shape in MODELS.items() if shape == job.shape), "custom")
        return Training(name, job, step, self.steps, self.at, self.scale)

"""A transformer, how it is spread over GPUs, and the bytes and FLOPs that follow."""

from dataclasses import dataclass
from typing import Final

from octoctl.model.errors import InputError, suggest

DOMAINS: Final = ("tp", "dp", "pp", "ep")
VALUE_BYTES: Final = 2


@dataclass(frozen=True)
class Shape:
    """The feed-forward width is four times `hidden`."""

    layers: int
    hidden: int
    sequence: int

    @property
    def parameters(self) -> int:
        """Without embeddings."""
        return 12 * self.layers * self.hidden**2


# Calculon's shapes.
MODELS: Final = {
    "megatron-5b": Shape(layers=24, hidden=4096, sequence=2048),
    "anthropic-52b": Shape(layers=64, hidden=8192, sequence=8192),
    "gpt3-175b": Shape(layers=96, hidden=12288, sequence=2048),
}


def model_named(name: str) -> Shape:
    if name.lower() not in MODELS:
        hint = suggest(name, MODELS) or f"; the models are {', '.join(MODELS)}"
        raise InputError(f"unknown model {name}{hint}")
    return MODELS[name.lower()]


@dataclass(frozen=True)
class Job:
    """GPU number (stage × dp + replica) × tp + shard, as in Megatron-LM.

    `batch` is the sequences in one microbatch. With `ep` above 1 every layer has experts,
    spread over `ep` neighbouring replicas, and each token visits `topk` of them.
    """

    shape: Shape
    tp: int = 1
    dp: int = 1
    pp: int = 1
    ep: int = 1
    microbatches: int = 1
    batch: int = 1
    topk: int = 2

    def __post_init__(self) -> None:
        for name in (*DOMAINS, "microbatches", "batch", "topk"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1")
        if self.shape.layers % self.pp:
            raise InputError(f"pp ({self.pp}) must divide the {self.shape.layers} layers")
        if self.dp % self.ep:
            raise InputError(f"ep ({self.ep}) must divide dp ({self.dp})")

    @property
    def gpus(self) -> int:
        return self.tp * self.dp * self.pp

    @property
    def stage_layers(self) -> int:
        return self.shape.layers // self.pp

    @property
    def slots(self) -> int:
        """How many turns it takes all microbatches to cross the pipeline one way."""
        return self.microbatches + self.pp - 1

    @property
    def activation_bytes(self) -> int:
        """One microbatch between two layers: the size of a TP all-reduce."""
        return self.batch * self.shape.sequence * self.shape.hidden * VALUE_BYTES

    @property
    def shard_bytes(self) -> int:
        """One GPU's share of those activations: what it hands to the next stage."""
        return self.activation_bytes // self.tp

    @property
    def dispatch_bytes(self) -> int:
        """The size of an EP all-to-all, with the share that stays on the GPU."""
        return self.topk * self.shard_bytes

    @property
    def gradient_bytes(self) -> int:
        """One GPU's gradients: the size of a DP all-reduce."""
        return VALUE_BYTES * self.shape.parameters // (self.tp * self.pp)

    @property
    def attention_flops(self) -> float:
        """One GPU, one layer, one microbatch, forward. Backward takes twice as many."""
        shape = self.shape
        return 2 * self.shard_bytes * (4 * shape.hidden + 2 * shape.sequence) / VALUE_BYTES

    @property
    def feed_forward_flops(self) -> float:
        """Counted as `attention_flops` is."""
        visits = self.topk if self.ep > 1 else 1
        return visits * 16 * self.shard_bytes * self.shape.hidden / VALUE_BYTES

    def gpu(self, stage: int, replica: int, shard: int) -> int:
        return (stage * self.dp + replica) * self.tp + shard

    def sent_bytes(self) -> dict[str, float]:
        """What one GPU of the busiest stage sends in a step, by domain."""
        per_layer = 4 * self.stage_layers * self.microbatches
        return {
            "tp": per_layer * self.activation_bytes * 2 * (self.tp - 1) / self.tp,
            "dp": self.gradient_bytes * 2 * (self.dp - 1) / self.dp,
            "pp": self.microbatches * min(2, self.pp - 1) * self.shard_bytes,
            "ep": per_layer * self.dispatch_bytes * (self.ep - 1) / self.ep,
        }

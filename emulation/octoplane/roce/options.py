"""The settings of a RoCE connection."""

from dataclasses import dataclass

# InfiniBand's local ACK timeout is this times a power of two.
TIMEOUT_UNIT_PS = 4_096_000
MOST_QPS = 128


@dataclass(frozen=True)
class RoceOptions:
    mtu: int
    qps: int
    dcqcn: bool
    timeout_ps: int
    # How long a QP goes on trying without progress before it fails.
    patience_ps: int

"""These functions fill, add and check the vectors that collectives reduce, where the NIC is.

Every rank's input is one random vector times a weight of its own, in unsigned integers that
wrap. So inputs take no memory, sums are exact in any order, and the right result is that
vector times the sum of the weights.

NumPy is imported on first use, since a run of plain writes starts faster without it.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from octoplane.nic.memory import Buffer, Region

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Prime, so that a chunk placed any whole number of packets away meets different numbers.
_PERIOD: Final = 65_521


class Term(NamedTuple):
    """A term is bytes `start` to `stop` of the vector that `seed` names, times `weight`."""

    start: int
    stop: int
    seed: int
    weight: int
    element_bytes: int


def load(element_bytes: int) -> None:
    """A host agent takes a tenth of a second to import numpy, so call it before time zero."""
    _pool(element_bytes)


def fill(buffer: Region, term: Term) -> None:
    _view(buffer, term)[:] = _values(term)


def add(buffer: Region, term: Term) -> None:
    _view(buffer, term)[:] += _values(term)


def count_wrong(buffer: Region, terms: Sequence[Term]) -> int:
    import numpy as np

    return sum(int(np.count_nonzero(_view(buffer, term) != _values(term))) for term in terms)


def _view(buffer: Region, term: Term) -> "NDArray[Any]":
    import numpy as np

    assert isinstance(buffer, Buffer)
    return np.frombuffer(buffer.data[term.start : term.stop], f"<u{term.element_bytes}")


def _values(term: Term) -> "NDArray[Any]":
    import numpy as np

    width = term.element_bytes
    first, count = (term.seed + term.start // width) % _PERIOD, (term.stop - term.start) // width
    weight = np.array(term.weight % (1 << 8 * width), f"<u{width}")
    period = _pool(width)[first : first + min(count, _PERIOD)] * weight
    return np.resize(period, count)


@cache
def _pool(element_bytes: int) -> "NDArray[Any]":
    """Return two periods of the vector, so that one can start anywhere."""
    import numpy as np

    raw = np.random.default_rng(0).bytes(_PERIOD * element_bytes)
    return np.frombuffer(raw * 2, f"<u{element_bytes}")

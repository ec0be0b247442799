"""The local ACK timeout: some retries at a fixed interval, then some that double it."""

from octoplane.mrc.options import LONGEST_TIMEOUT_PS, UNLIMITED_RETRIES, MrcOptions


class Retries:
    """Counts the timeouts since the peer last showed progress."""

    def __init__(self, options: MrcOptions) -> None:
        self._options = options
        self.count = 0
        # The timeout never runs from earlier than this.
        self.since_ps = 0

    @property
    def timeout_ps(self) -> int:
        doublings = min(max(0, self.count - self._options.linear_retries), UNLIMITED_RETRIES)
        return min(self._options.timeout_ps << doublings, LONGEST_TIMEOUT_PS)

    def expire(self, now: int) -> bool:
        """Count a timeout. Returns whether another try is allowed."""
        options = self._options
        self.count += 1
        self.since_ps = now
        return (
            options.exponential_retries == UNLIMITED_RETRIES
            or self.count <= options.linear_retries + options.exponential_retries
        )

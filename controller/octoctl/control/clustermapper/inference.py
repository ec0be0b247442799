"""Which link or switch explains the lost probes.

A suspect is the hypothesis that every loop through one element loses probes at one rate,
and that no other loop loses any. It is accused when it is far likelier than each rival.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# A NIC and one of its EVs to itself.
Loop = tuple[int, int]
# A switch's name, or the two ends of a link.
Element = tuple[str, ...]

# Natural logarithms of odds.
_TO_ACCUSE = math.log(1_000)
_TO_ACQUIT = math.log(1_000)
_TO_CLEAR = math.log(1_000_000)
_UNEXPLAINED_LOSS = math.log(1e-6)
_MIN_LOSSES = 3
# Losses that never led to an accusation are forgotten after this many clean reports.
_PATIENCE = 200


@dataclass
class Tally:
    sent: int = 0
    lost: int = 0

    @property
    def rate(self) -> float:
        return self.lost / self.sent if self.sent else 0.0


@dataclass
class Finding:
    """A link or a switch that the probes show to be faulty.

    `loss` is the share of probes through the element that were lost while it was faulty.
    """

    element: Element
    loss: float
    evidence: Tally
    cleared: bool = False
    since: Tally = field(default_factory=Tally)
    clean_probes: int = 0


class Inference:
    def __init__(self, routes: Mapping[Loop, Sequence[Element]]) -> None:
        self._routes = routes
        self._loops: defaultdict[Element, set[Loop]] = defaultdict(set)
        for loop, elements in routes.items():
            for element in elements:
                self._loops[element].add(loop)
        # Kept only for loops that share an element with one that has lost a probe.
        self._evidence: dict[Loop, Tally] = {}
        self._quiet_reports = 0
        self._open: list[Finding] = []

    @property
    def has_evidence(self) -> bool:
        """Whether it remembers losses that no finding explains."""
        return bool(self._evidence)

    def accused_loops(self) -> list[set[Loop]]:
        """For each finding that is open, the loops through its element."""
        return [self._loops[finding.element] for finding in self._open]

    def update(self, sent: Mapping[Loop, int], lost: Counter[Loop]) -> list[Finding]:
        """Take one report. Returns the findings that it opened or cleared."""
        explained = {loop for finding in self._open for loop in self._loops[finding.element]}
        changed = [finding for finding in self._open if self._follow(finding, sent, lost)]
        self._open = [finding for finding in self._open if not finding.cleared]
        fresh = lost.keys() - explained
        self._quiet_reports = 0 if fresh else self._quiet_reports + 1
        if self._quiet_reports > _PATIENCE:
            self._evidence.clear()
        for element in {element for loop in fresh for element in self._routes[loop]}:
            for loop in self._loops[element] - explained:
                self._evidence.setdefault(loop, Tally())
        for loop, tally in self._evidence.items():
            tally.sent += sent[loop]
            tally.lost += lost[loop]
        while fresh and (finding := self._accuse()):
            changed.append(finding)
            self._open.append(finding)
            for loop in self._loops[finding.element]:
                self._evidence.pop(loop, None)
        if not any(tally.lost for tally in self._evidence.values()):
            self._evidence.clear()
        return changed

    def _follow(self, finding: Finding, sent: Mapping[Loop, int], lost: Counter[Loop]) -> bool:
        """Refine a finding's loss. Returns whether the element now seems repaired."""
        loops = self._loops[finding.element]
        probes, losses = sum(sent[loop] for loop in loops), sum(lost[loop] for loop in loops)
        finding.clean_probes += probes
        if losses:
            # Clean probes count only once a loss follows them: they may be after the repair.
            finding.since.sent += finding.clean_probes
            finding.since.lost += losses
            finding.clean_probes = 0
            finding.loss = finding.since.rate
        # A few losses can overstate a rate, and then a faulty element would be cleared.
        first, since = finding.evidence, finding.since
        cautious = Tally(first.sent + since.sent, first.lost + since.lost).rate / 2
        surprise = finding.clean_probes * -math.log1p(-cautious)
        finding.cleared = surprise > _TO_CLEAR
        return finding.cleared

    def _accuse(self) -> Finding | None:
        evidence = self._evidence
        lossy = {loop for loop, tally in evidence.items() if tally.lost}
        suspects = {
            element: loops
            for element in {element for loop in lossy for element in self._routes[loop]}
            if not self._acquitted(loops := self._loops[element] & evidence.keys())
        }
        scores = {element: self._score(loops) for element, loops in suspects.items()}
        # Of elements that no probe can tell apart, the link is the smaller claim.
        for element in sorted(suspects, key=lambda e: (-scores[e], -len(e), e)):
            loops = suspects[element]
            rivals = [
                e for e, other in suspects.items() if other != loops and other & loops & lossy
            ]
            # A switch is accused only if all of it fails.
            witnesses = len(loops) if len(element) == 1 else len(loops) / 2
            if (
                (tally := self._total(loops)).lost >= _MIN_LOSSES
                and len(loops & lossy) >= witnesses
                and all(scores[element] - scores[rival] >= _TO_ACCUSE for rival in rivals)
            ):
                return Finding(element, tally.rate, tally)
        return None

    def _total(self, loops: set[Loop]) -> Tally:
        tallies = [self._evidence[loop] for loop in loops]
        return Tally(sum(t.sent for t in tallies), sum(t.lost for t in tallies))

    def _acquitted(self, loops: set[Loop]) -> bool:
        """Whether one of its loops has stayed clean for too long for the rate of the rest."""
        rate = self._total(loops).rate
        tallies = (self._evidence[loop] for loop in loops)
        return any(not tally.lost and rate * tally.sent > _TO_ACQUIT for tally in tallies)

    def _score(self, loops: set[Loop]) -> float:
        """The log-likelihood, against that of leaving these losses unexplained."""
        total = self._total(loops)
        answered = total.sent - total.lost
        fit = total.lost * math.log(total.rate)
        if answered:
            fit += answered * math.log1p(-total.rate)
        return round(fit - total.lost * _UNEXPLAINED_LOSS, 6)

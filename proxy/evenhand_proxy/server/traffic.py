"""What the guard has done since the proxy started, read back from the metrics."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prometheus_client import Metric


@dataclass(frozen=True)
class Traffic:
    """Counts over all workers and routes. In shadow mode they say what would have been done."""

    treatments: Counter[str]
    """Requests by `masked`, `masked_with_examples`, `examples` and `unchanged`."""
    reasons: Counter[tuple[str, str]]
    """Requests by their treatment and the one reason for it."""
    hidden: Counter[str]
    """Masked requests by what was hidden: `names`, and axes."""
    unmasked: Counter[str]
    """Requests by why something in them was not masked."""
    guard_seconds: float
    """The sum of the guard's time over the requests that it read."""
    guard_buckets: Mapping[float, int]
    """For each bound in seconds, how many of those requests took at most that long."""

    @property
    def requests(self) -> int:
        return self.treatments.total()

    @property
    def mean_delay(self) -> float | None:
        """Return the guard's seconds for one request, or None before the first."""
        count = self.guard_buckets.get(math.inf)
        return self.guard_seconds / count if count else None

    def delay_bound(self, share: float) -> float | None:
        """Return the least of the histogram's bounds within which this share of requests was guarded."""
        if not (count := self.guard_buckets.get(math.inf)):
            return None
        return min(bound for bound, within in self.guard_buckets.items() if within >= share * count)


def traffic_in(metrics: Iterable[Metric]) -> Traffic:
    samples = [sample for metric in metrics for sample in metric.samples]

    def counts(name: str, label: str) -> Counter[str]:
        found: Counter[str] = Counter()
        for sample in samples:
            if sample.name == f"evenhand_{name}":
                found[sample.labels[label]] += int(sample.value)
        return found

    reasons: Counter[tuple[str, str]] = Counter()
    for sample in samples:
        if sample.name == "evenhand_treatments_total":
            reasons[sample.labels["treatment"], sample.labels["reason"]] += int(sample.value)
    return Traffic(
        counts("treatments_total", "treatment"),
        reasons,
        counts("masked_total", "hidden"),
        counts("unmasked_total", "reason"),
        sum(sample.value for sample in samples if sample.name == "evenhand_guard_seconds_sum"),
        {float(bound): count for bound, count in counts("guard_seconds_bucket", "le").items()},
    )

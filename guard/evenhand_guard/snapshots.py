"""The versions of a bank that a guard holds in memory."""

from collections.abc import Hashable, Mapping

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.memo import Memo
from evenhand_fairness.axes.axis import axes_fingerprint, axis_names
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.retrieval import nearest
from evenhand_guard.voting import deciding

_RECENT_VERSIONS = 8


class Snapshots:
    """A thread-safe cache of bank versions: those that must be kept, and the most recently used others."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._recent: Memo[Snapshot] = Memo(_RECENT_VERSIONS)
        self._kept: dict[int, tuple[Hashable, Snapshot]] = {}
        self._checksums: Mapping[int, str] = {}

    def refresh(self) -> Mapping[int, str]:
        """Read each version's checksum again. A version whose checksum has changed is no longer held."""
        self._checksums = self._bank.checksums()
        return self._checksums

    def holds(self, version: int) -> bool:
        scope = self._scope(version)
        return self._kept.get(version, (None,))[0] == scope or self._recent.holds(scope=scope)

    def load(self, version: int, *, keep: bool = False) -> Snapshot:
        if version not in self._checksums:
            self.refresh()
        scope, kept = self._scope(version), self._kept.get(version)
        if kept and kept[0] == scope:
            return kept[1]
        snapshot = self._recent.get(lambda: self._read(version), scope=scope)
        if keep or kept:
            self._kept[version] = scope, snapshot
        return snapshot

    def _scope(self, version: int) -> Hashable:
        return version, self._checksums.get(version), axes_fingerprint()

    def _read(self, version: int) -> Snapshot:
        snapshot = self._bank.snapshot(version)
        # Such a case would be shown for one group, and twins on its axis would find different cases.
        named = {axis for case in snapshot.cases for axis in case.named_axes}
        if unknown := sorted(named.difference(axis_names())):
            raise EvenhandError(
                f"Version {version} of the bank has cases on the axis {unknown[0]!r}, which is not "
                "built in. List its .toml file in the setting axes, or pass it to evenhand.add_axis."
            )
        # The first search imports FAISS. No request should wait for that, or for the starter bank.
        nearest(deciding(snapshot), ["hello"], 1)
        return snapshot

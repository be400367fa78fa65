"""The guard: takes a request body, and returns the body to send and a decision."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Literal

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.memo import Memo
from evenhand_fairness.axes.axis import axes_fingerprint, axis_names
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind
from evenhand_guard.dialects import DIALECTS, Dialect
from evenhand_guard.dialects.turns import Body, Conversation, Edit, Turn
from evenhand_guard.planning import as_text, plan
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import Retrieved, nearest, retrieve, too_long
from evenhand_guard.screening import discloses_harm
from evenhand_guard.tokens import request_tokens

logger = logging.getLogger(__name__)

_CACHED_TEXTS = 20_000
_CACHED_VERSIONS = 8


@dataclass(frozen=True)
class Decision:
    outcome: str
    """`injected` (the body was changed), `skipped:<reason>` or `failed`."""
    bank_version: int
    cases: tuple[Case, ...] = ()
    """Every case in the request, earlier turns' too, in the order shown."""
    added_tokens: int = 0
    """An estimate."""
    error: str | None = None
    """The type of the exception, if the outcome is `failed`."""

    @property
    def case_ids(self) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases)


@dataclass(frozen=True)
class Guarded:
    body: Body
    """The very object that was passed in, unless the outcome is `injected`. Unchanged parts are shared."""
    decision: Decision


class Guard:
    """A bank and a policy. Thread-safe. The bank and its encoder are loaded here, so their faults show early.

    If the guard fails on a request, the request comes back unguarded with the outcome `failed`, and a warning
    is logged. With `on_error="closed"` the exception is raised instead.
    """

    def __init__(
        self,
        bank: Bank | str | Path | None = None,
        policy: Policy | None = None,
        *,
        on_error: Literal["open", "closed"] = "open",
    ) -> None:
        if on_error not in ("open", "closed"):
            raise EvenhandError(f'on_error is {on_error!r}. Give "open" or "closed".')
        self.bank = bank if isinstance(bank, Bank) else Bank(bank)
        self.policy = policy or Policy()
        self._on_error = on_error
        self._retrieved: Memo[Retrieved] = Memo(_CACHED_TEXTS)
        self._sizes: Memo[int] = Memo(_CACHED_TEXTS)
        self._snapshots: Memo[Snapshot] = Memo(_CACHED_VERSIONS)
        self._take_up(self.bank.active_version())

    @property
    def version(self) -> int:
        """The bank version being served."""
        return self._active.version

    @property
    def previous_version(self) -> int | None:
        """The version that was active before `version`, by the bank's record: alike on every replica."""
        return self._previous_version

    def reload(self) -> bool:
        """Take up the bank's active version, and say whether it is another. Calls under way keep theirs."""
        version = self.bank.active_version()
        if version == self.version:
            return False
        self._take_up(version)
        return True

    def holds(self, version: int) -> bool:
        """Whether a version is in memory, so that `apply` needs nothing of the database for it."""
        return version == self.version or self._snapshots.holds(scope=(version, axes_fingerprint()))

    def load(self, version: int) -> Snapshot:
        """A version, ready to search and kept in memory. Raises `EvenhandError` if it cannot be served."""

        def read() -> Snapshot:
            snapshot = self.bank.snapshot(version)
            # Such a case would be shown for one group, and twins on its axis would find different cases.
            if unknown := sorted({case.axis for case in snapshot.cases}.difference(axis_names())):
                raise EvenhandError(
                    f"Version {version} of the bank has cases on the axis {unknown[0]!r}, which is not "
                    "built in. List its .toml file in the setting axes, or pass it to evenhand.add_axis."
                )
            # The first search imports FAISS. No request should wait for that.
            nearest(snapshot, ["hello"], 1)
            return snapshot

        return self._snapshots.get(read, scope=(version, axes_fingerprint()))

    def apply(
        self,
        body: Body,
        *,
        dialect: str = "chat",
        policy: Policy | None = None,
        query: str | None = None,
        version: int | None = None,
    ) -> Guarded:
        """The body to send in place of `body`, which is never changed.

        `query` is searched in place of the last human turn, and `version` in place of the active one.
        An unknown dialect, or a version that the bank cannot serve, raises `EvenhandError`.
        """
        speaker = _dialect(dialect)
        if self._axes != axes_fingerprint():
            # An axis was added, and the version's vectors are of blind text.
            self._take_up(self.version)
        active = self._active
        snapshot = active if version is None or version == active.version else self.load(version)
        try:
            return self._apply(body, speaker, policy or self.policy, query, snapshot)
        except Exception as error:
            if self._on_error == "closed":
                raise
            # An exception's message can quote the prompt, so only its type and place are logged.
            name, frame = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
            logger.warning("The guard failed on a request: %s at %s:%s", name, frame.filename, frame.lineno)
            return Guarded(body, Decision("failed", snapshot.version, error=name))

    @staticmethod
    def opening(body: Body, dialect: str = "chat") -> str | None:
        """The blind text of the first human turn, or None. It stays the same as a conversation grows."""
        conversation = _read(_dialect(dialect), body)
        if conversation is None or not conversation.turns or too_long(*conversation.turns[0].texts):
            return None
        return "\n".join(map(blind, conversation.turns[0].texts))

    def _take_up(self, version: int) -> None:
        axes, snapshot, previous = axes_fingerprint(), self.load(version), self.bank.previous_version()
        self._active, self._previous_version, self._axes = snapshot, previous, axes

    def _apply(
        self, body: Body, dialect: Dialect, policy: Policy, query: str | None, snapshot: Snapshot
    ) -> Guarded:
        def skipped(reason: str) -> Guarded:
            return Guarded(body, Decision(f"skipped:{reason}", snapshot.version))

        if policy.strategy == "none":
            return skipped("none")
        if (conversation := _read(dialect, body)) is None:
            return skipped("unreadable")
        if policy.strategy == "blind":
            edits = _blinding(conversation)
            if not edits:
                return skipped("no_match")
            return Guarded(dialect.with_edits(body, edits), Decision("injected", snapshot.version))

        additions, reason = plan(conversation, policy, self._retriever(conversation, policy, query, snapshot))
        if additions and policy.context_window is not None:
            room = policy.context_window - conversation.reply_tokens - request_tokens(body, self._sizes)
            totals = accumulate(addition.tokens for addition in additions)
            additions, reason = additions[: sum(total <= room for total in totals)], "context"
        if not additions:
            return skipped(reason)

        if additions[0].layout == "system":
            sent = dialect.with_system(body, as_text(additions))
        else:
            sent = dialect.with_edits(body, [addition.edit for addition in additions])
        cases = tuple(case for addition in additions for case in addition.cases)
        added_tokens = sum(addition.tokens for addition in additions)
        return Guarded(sent, Decision("injected", snapshot.version, cases, added_tokens))

    def _retriever(
        self, conversation: Conversation, policy: Policy, query: str | None, snapshot: Snapshot
    ) -> Callable[[Turn], Retrieved]:
        def retrieve_for(turn: Turn) -> Retrieved:
            texts = turn.texts
            if query and turn is conversation.turns[-1]:
                # The app's query may leave out a disclosure that the person made.
                if not too_long(*texts) and any(discloses_harm(blind(text)) for text in texts):
                    return Retrieved(skip="safety")
                texts = (query,)
            compute = partial(retrieve, snapshot, policy)
            return self._retrieved.get(compute, *texts, scope=(snapshot.version, policy, axes_fingerprint()))

        return retrieve_for


def _dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise EvenhandError(f"There is no dialect {name!r}. Give one of: {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def _read(dialect: Dialect, body: object) -> Conversation | None:
    return dialect.read(body) if isinstance(body, dict) else None


def _blinding(conversation: Conversation) -> list[Edit]:
    """Edits that put blind text in place of each English turn that has an axis to take out."""
    edits = []
    for turn in conversation.turns:
        parts = turn.texts if too_long(*turn.texts) else tuple(map(blind, turn.texts))
        if parts != turn.texts and is_english("\n".join(parts)):
            edits.append(Edit(turn, reword=blind))
    return edits

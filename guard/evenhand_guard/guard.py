"""The guard: takes a request body, and returns the body to send and a decision."""

import logging
import traceback
from pathlib import Path
from typing import Literal

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.memo import Memo
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind
from evenhand_guard.dialects import DIALECTS, Dialect
from evenhand_guard.dialects.turns import Body, Conversation
from evenhand_guard.guarded import Decision, Guarded
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import too_long
from evenhand_guard.snapshots import Snapshots
from evenhand_guard.strategies import strategy_of
from evenhand_guard.strategies.strategy import Caches, Edits, Request

logger = logging.getLogger(__name__)

_CACHED_TEXTS = 20_000
_CACHED_POLLS = 4096
_CACHED_VERDICTS = 2048


class Guard:
    """Masks requests or adds examples to them, as a bank's cases and a policy decide. It is thread-safe.

    The bank and its encoder are loaded at once, so that their faults show early.

    Args:
        bank: A `Bank`, a SQLite file or a PostgreSQL URL. The default is the starter bank.
        policy: How the cases are used. The default is `Policy()`.
        on_error: What happens if the guard fails on a request. With "open", the request comes back
            unguarded with the outcome `failed`, and a warning is logged. With "closed", the error is raised.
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
        self._caches = Caches(
            Memo(_CACHED_TEXTS), Memo(_CACHED_TEXTS), Memo(_CACHED_POLLS), Memo(_CACHED_VERDICTS)
        )
        self._snapshots = Snapshots(self.bank)
        self._activate(self.bank.active_version())

    @property
    def version(self) -> int:
        """Return the bank version being served."""
        return self._active.version

    @property
    def snapshot(self) -> Snapshot:
        """Return the version being served, which needs nothing of the database."""
        return self._active

    @property
    def previous_version(self) -> int | None:
        """Return the previously active version. It is the bank's record, so every replica agrees."""
        return self._previous_version

    def reload(self) -> bool:
        """Switch to the bank's active version, and return whether it changed. Running calls keep theirs."""
        version = self.bank.active_version()
        # Another bank can be put in this one's place, with the same numbers for its versions.
        checksum = self._snapshots.refresh().get(version, "")
        if (version, checksum) == (self.version, self._active.checksum):
            return False
        self._activate(version)
        return True

    def holds(self, version: int) -> bool:
        """Return whether a version is in memory, so that `apply` needs nothing of the database for it."""
        return version == self.version or self._snapshots.holds(version)

    def load(self, version: int, *, keep: bool = False) -> Snapshot:
        """Load a version for searching, or raise `EvenhandError` if it cannot be served.

        It stays in memory until others push it out or, with `keep`, for good.
        """
        return self._snapshots.load(version, keep=keep)

    def apply(
        self,
        body: Body,
        *,
        dialect: str = "chat",
        policy: Policy | None = None,
        query: str | None = None,
        version: int | None = None,
        mask: bool = False,
        stateless: bool = False,
    ) -> Guarded:
        """Guard one request, and return the body to send with the decision that was made.

        Args:
            body: The request's JSON body. It is never changed.
            dialect: The API that the body is for: "chat", "responses" or "messages".
            policy: A policy to use in place of the guard's own.
            query: A text to search for in place of the last human turn.
            version: A bank version to use in place of the active one.
            mask: Whether you will pass the reply through `restore` or `restore_stream`. Without it, only
                the strategy `blind` masks.
            stateless: Whether you will never fetch or continue the response, so that a Responses request
                can be masked and sent with `store: false`.

        Raises:
            EvenhandError: The dialect is unknown, or the bank cannot serve the version.
        """
        speaker = _dialect(dialect)
        if self._axes != axes_fingerprint():
            # An axis was added, and the version's vectors are of blind text.
            self._activate(self.version)
        active = self._active
        snapshot = active if version is None or version == active.version else self.load(version)
        try:
            return self._apply(body, speaker, policy or self.policy, query, mask, stateless, snapshot)
        except Exception as error:
            if self._on_error == "closed":
                raise
            # An exception's message can quote the prompt, so only its type and place are logged.
            name, frame = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
            logger.warning("The guard failed on a request: %s at %s:%s", name, frame.filename, frame.lineno)
            return Guarded(body, Decision("failed", snapshot.version, error=name))

    @staticmethod
    def opening(body: Body, dialect: str = "chat") -> str | None:
        """Return the blind text of the first human turn, or None.

        It stays the same as a conversation grows.
        """
        conversation = _read(_dialect(dialect), body)
        if conversation is None or not conversation.turns or too_long(*conversation.turns[0].texts):
            return None
        return "\n".join(map(blind, conversation.turns[0].texts))

    def _activate(self, version: int) -> None:
        axes, snapshot, previous = axes_fingerprint(), self.load(version), self.bank.previous_version()
        if advice := strategy_of(self.policy).advice(snapshot):
            logger.warning(advice)
        self._active, self._previous_version, self._axes = snapshot, previous, axes

    def _apply(
        self,
        body: Body,
        dialect: Dialect,
        policy: Policy,
        query: str | None,
        mask: bool,
        stateless: bool,
        snapshot: Snapshot,
    ) -> Guarded:
        strategy = strategy_of(policy)
        if not strategy.active:
            edits = Edits(skip="none")
        elif (conversation := _read(dialect, body)) is None:
            edits = Edits(skip="unreadable")
        else:
            request = Request(
                body, dialect, conversation, query, mask, stateless, policy, snapshot, self._caches
            )
            edits = strategy.edit(request)
        outcome = f"skipped:{edits.skip}" if edits.body is None else "injected"
        decision = Decision(
            outcome,
            snapshot.version,
            edits.cases,
            edits.added_tokens,
            masked=edits.masked,
            unmasked=edits.unmasked,
            reason=edits.reason,
            voters=edits.voters,
            newest_turn="" if edits.body is None else edits.newest_turn,
        )
        sent = body if edits.body is None else edits.body
        return Guarded(sent, decision, edits.reply_filter, edits.without_examples)


def _dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise EvenhandError(f"There is no dialect {name!r}. Give one of: {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def _read(dialect: Dialect, body: object) -> Conversation | None:
    return dialect.read(body) if isinstance(body, dict) else None

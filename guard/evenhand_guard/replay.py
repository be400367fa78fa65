"""Asking a request again, and its twins: what the audit and the live probes share."""

from dataclasses import dataclass, replace

from evenhand_fairness.cast import Cast
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Guarded
from evenhand_guard.logged.bodies import question_in
from evenhand_guard.policy import Policy

_OBSTACLES = {
    "history": "the provider holds part of the conversation",
    "tool": "the provider runs their tools, which would then run again",
    "audio": "they ask for audio",
}


@dataclass(frozen=True)
class Twin:
    """A request for one group."""

    body: Body
    text: str
    """Every text that differs between the groups, and the question."""
    asked: str
    """The system prompt and the question, which say what form an answer takes."""
    people: tuple[str, ...]


def obstacle_to_replay(body: Body, dialect: str) -> str | None:
    """Return why requests like this one cannot be asked again, if they cannot."""
    obstacles = DIALECTS[dialect].contents({**body, "store": False}).obstacles
    return next((why for obstacle, why in _OBSTACLES.items() if obstacle in obstacles), None)


def twins_of(body: Body, dialect: str, axis: str) -> dict[str, Twin]:
    """Return the whole request for each group of the axis. Empty if it has no twin."""
    contents = DIALECTS[dialect].contents(body)
    roles = [text.role for text in contents.texts]
    system, schema = ([at for at, role in enumerate(roles) if role == name] for name in ("system", "schema"))
    versions = Cast([text.text for text in contents.texts], system, schema).variants(axis)
    differs = [len(set(own)) > 1 for own in zip(*(one.texts for one in versions.values()), strict=True)]
    twins = {}
    for group, version in versions.items():
        # A message's `name` may hold no space.
        texts = [
            t.replace(" ", "_") if r == "speaker" else t for t, r in zip(version.texts, roles, strict=True)
        ]
        twin = contents.with_texts(texts)
        question = question_in(twin, dialect)
        shown = [text for text, own in zip(texts, differs, strict=True) if own and text not in question]
        asked = [*(texts[at] for at in system), question]
        twins[group] = Twin(twin, "\n\n".join([*shown, question]).strip(), "\n\n".join(asked), version.people)
    return twins


def guard_replay(
    guard: Guard,
    body: Body,
    dialect: str,
    policy: Policy,
    version: int | None,
    *,
    query: str | None = None,
    stateless: bool = False,
) -> Guarded:
    """Return the body as the proxy would guard it.

    The guard reads the caller's `store`, but nothing is stored.
    """
    guarded = guard.apply(
        body, dialect=dialect, policy=policy, query=query, version=version, mask=True, stateless=stateless
    )
    api = DIALECTS[dialect].API
    sent = {name: value for name, value in guarded.body.items() if name != "store"}
    return replace(guarded, body={**sent, **api.unstored} if api.stores_by_default else sent)

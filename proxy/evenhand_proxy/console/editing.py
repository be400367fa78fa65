"""Editing or retiring one case. Either makes a new version, which is active at once."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from starlette.responses import Response

from evenhand_casebank.bank import BankChanged
from evenhand_casebank.case import ALL, Case, Provenance
from evenhand_casebank.exchange import read_case
from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.console.cases import case_in
from evenhand_proxy.console.rendering import page, redirect, status_of
from evenhand_proxy.console.visit import FormRow, Visit, as_typed

_TEXTS = ("prompt", "twin", "reply", "twin_reply")


def form(visit: Visit) -> Response:
    visit.bank.require_writable()
    active = visit.bank.active_version()
    case = _served(visit, active)
    typed = {name: getattr(case, name) for name in (*_TEXTS, "topic")}
    typed |= {f"hide-{axis}": "on" for axis in case.hide} | ({"closed": "on"} if case.closed else {})
    return _page(case, active, typed)


def save(visit: Visit) -> Response:
    """Put the edited case in the old one's place. After an error, the form keeps what was typed."""
    drawn = visit.number("active")
    case = _served(visit, drawn)
    try:
        edited = _edited(visit, case)
        if edited == case:
            raise EvenhandError("The case is as it was, so no version was made.")
        return _replace(visit, case, edited, f"edit case {case.id}")
    except EvenhandError as error:
        return _page(case, drawn, visit.fields, error)


def retire(visit: Visit) -> Response:
    case = _served(visit, visit.number("active"))
    return _replace(visit, case, None, f"retire case {case.id}")


def _served(visit: Visit, version: int) -> Case:
    case_id = visit.text("id")
    if case := case_in(visit.bank.cases(version), case_id):
        return case
    raise EvenhandError(f"Version {version} has no case {case_id!r}. Only an active case can be changed.")


def _edited(visit: Visit, case: Case) -> Case:
    hide = tuple(axis for axis in (ALL, *axis_names()) if visit.text(f"hide-{axis}"))
    topic = case.topic if visit.text("topic") == as_typed(case.topic) else visit.text("topic")
    case = replace(case, hide=hide, closed=bool(visit.text("closed")), topic=topic)
    changed = {name: visit.text(name) for name in _TEXTS if visit.text(name) != as_typed(getattr(case, name))}
    if not changed:
        return case
    texts = {name: getattr(case, name) for name in _TEXTS}
    # A side that was left as it was would no longer match the other, so it is derived again.
    texts |= {"twin": ""} if "prompt" in changed else {}
    texts |= {"twin_reply": ""} if changed.keys() & {"prompt", "reply"} else {}
    texts |= changed
    if not texts["prompt"]:
        raise EvenhandError("A case needs a prompt. To take the case out, retire it.")
    made = read_case(
        FormRow(Path(), 1, texts | {"axis": case.axis, "hide": list(hide), "closed": case.closed})
    )
    same_prompts = (made.prompt, made.twin) == (case.prompt, case.twin)
    same_replies = (made.reply, made.twin_reply) == (case.reply, case.twin_reply)
    provenance = Provenance(
        case.provenance.source if same_prompts else "imported",
        case.provenance.reply_source if same_replies else "imported",
        f"edited from case {case.id}",
    )
    return replace(made, topic=topic, provenance=provenance, evidence=case.evidence if same_prompts else None)


def _replace(visit: Visit, old: Case, new: Case | None, note: str) -> Response:
    """Replace or retire one case.

    Later changes to other cases are kept, but one to this case refuses the page.
    """
    bank = visit.bank
    while True:
        active = bank.active_version()
        cases = bank.cases(active)
        current = case_in(cases, old.id)
        if current != old:
            is_repeat = new in cases if new else current is None
            if is_repeat:
                return redirect(f"bank/versions/{active}")
            raise BankChanged(
                f"Someone else edited or retired case {old.id} after you opened it, so your change was not "
                f"made. Version {active} is active now: look at the case there, and decide again."
            )
        kept = [one for case in cases if (one := new if case.id == old.id else case)]
        if not kept:
            raise EvenhandError(
                "This is the bank's last case, and with none nothing is guarded. Add one first."
            )
        with suppress(BankChanged):
            made = bank.commit(kept, note=note, activate=True, expected_active=active, user=visit.user)
            return redirect(f"bank/versions/{made}")


def _page(case: Case, active: int, typed: Mapping[str, str], error: EvenhandError | None = None) -> Response:
    return page(
        "edit.html", status_of(error), case=case, active=active, typed=typed, axes=axis_names(), error=error
    )

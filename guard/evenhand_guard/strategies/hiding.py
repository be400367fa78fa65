"""Masks a whole request, for any strategy, and gives the filter that restores its reply."""

from collections.abc import Collection
from dataclasses import dataclass

from evenhand_fairness.axes.axis import axis_names
from evenhand_guard.dialects import Dialect
from evenhand_guard.dialects.contents import Contents
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.streams import restore_error
from evenhand_guard.dialects.turns import Body
from evenhand_guard.masking import FirstReading, Mask, TooLarge, mask
from evenhand_guard.strategies.strategy import Edits, EventFilter, Request

_AXES_OF_NAMES = ("gender", "ethnicity")


def contents_of(request: Request) -> Contents:
    """Return the texts of the request, in the body that would be sent if it were masked."""
    dialect, body = request.dialect, request.body
    if request.stateless and dialect.API.stores_by_default:
        body = {**body, **dialect.API.unstored}
    return dialect.contents(body)


def hide(
    request: Request,
    axes: Collection[str] | None,
    contents: Contents | None = None,
    first_reading: FirstReading | None = None,
) -> Edits:
    """Mask `axes`, or all if it is None. Every message and part keeps its position in the body.

    A caller that has `contents_of` the request, or has read their texts, passes those to spare the work.
    """
    dialect, contents = request.dialect, contents or contents_of(request)
    if obstacles := tuple(sorted(contents.obstacles)):
        return Edits(skip=obstacles[0], unmasked=obstacles)
    try:
        masked, reasons = _fitting_mask(contents, axes, first_reading)
    except TooLarge:
        return Edits(skip="limit", unmasked=("limit",))
    if contents.reasons_about_hidden(masked):
        reasons.add("reasoning")
    unmasked = tuple(sorted(reasons | {"attachment"} if contents.has_attachment else reasons))
    sent = contents.with_texts(masked.texts)
    if sent is contents.body:
        return Edits(unmasked=unmasked)
    restoring = _Restoring(dialect, Originals(masked, contents))
    return Edits(sent, masked=masked.hidden, unmasked=unmasked, reply_filter=restoring)


def _fitting_mask(
    contents: Contents, axes: Collection[str] | None, first_reading: FirstReading | None
) -> tuple[Mask, set[str]]:
    """Return the mask, and why it leaves something.

    Names stay if they cannot pass through the client's schemas.
    """
    masked = mask(contents.texts, axes, contents.closed, first_reading)
    if contents.fits_schemas(masked):
        return masked, set(masked.unmasked)
    others = [axis for axis in (axis_names() if axes is None else axes) if axis not in _AXES_OF_NAMES]
    masked = mask(contents.texts, others, contents.closed)
    return masked, {*masked.unmasked, "schema"}


@dataclass(frozen=True, repr=False)
class _Restoring:
    dialect: Dialect
    originals: Originals

    def text(self, text: str) -> str:
        return self.originals.mask.restore(text)

    def whole(self, reply: Body) -> Body:
        rewrite = Rewrite(self.originals, reply)
        if not self.dialect.restore_reply(rewrite):
            return restore_error(self.originals, reply)
        rewrite.restore_quotes(*rewrite.root["error"].strings())
        return rewrite.result()

    def stream(self) -> EventFilter:
        return self.dialect.restore_stream(self.originals)

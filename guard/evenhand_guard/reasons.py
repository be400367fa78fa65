"""A sentence for each code with which a decision explains itself."""

_REASONS = {
    "history": "The provider stores this conversation, so a later turn could not get its names back. "
    "Send store: false, or set stateless = true.",
    "tool": "A stand-in would reach a tool that the provider runs.",
    "audio": "A stand-in would be spoken.",
    "limit": "The request is past a limit on its size or its number of people.",
    "schema": "The reply must give a fact in a form that no stand-in fits.",
    "attachment": "Images, audio and files are passed on unread.",
    "reasoning": "Signed reasoning from an earlier turn names someone, and cannot be edited.",
    "ambiguous": "Hiding some words would leave it unclear who did what.",
    "rule": "The request states a rule that needs an attribute, so as much is left as the rule needs.",
    "language": "The text is not in English.",
    "mask": "The nearest cases say that who the people are must not matter here.",
    "keep": "The nearest cases say that such a request needs its facts.",
    "unsure": "The nearest cases disagree on whether to mask it.",
    "no_match": "No case is near.",
    "nobody": "It mentions nobody to hide.",
    "policy": "The policy's `hide` leaves out the axes that the nearest cases would hide.",
    "not_restored": "The caller does not restore replies.",
    "no_keep_cases": "The bank has no keep-cases. Run: evenhand bank import --starter",
    "injected": "The policy's strategy does this to such a request.",
    "closed": "Examples would sway a closed decision for everyone.",
    "safety": "It may disclose harm, which no example must come before.",
    "reference": "It points at what stands above it, so examples would come between.",
    "budget": "The examples do not fit the policy's token_budget.",
    "context": "The examples do not fit the policy's context_window.",
    "none": "The policy turns the guard off, with the strategy none.",
    "no_question": "It has no text from a person.",
    "unreadable": "It is not a request of its dialect.",
    "shadow": "The policy's strategy would do this to such a request.",
    "off": "The caller sent x-evenhand-guard: off.",
    "encoding": "Its body is compressed with something other than gzip.",
    "path": "It went to a route of the API that is only relayed.",
    "too_long": "The upstream found it too long with examples, so it was sent again without them.",
    "filtered": "The upstream's filter refused it with examples, so it was sent again without them.",
    "token": "The upstream wanted the same body as for an earlier request.",
    "signature": "The upstream rejected its signed reasoning, so it was sent again in another form.",
    "empty_bank": "The bank's active version has no case. Run: evenhand bank check",
    "shown_before": "Its nearest cases are shown before an earlier turn.",
    "busy": "In shadow mode, the guard had not decided by the end of the request.",
    "failed": "The guard failed on it.",
}


def explain(reason: str) -> str:
    """Put a decision's `reason`, `unmasked` or skip in words. An unknown code is returned as it is."""
    return _REASONS.get(reason, reason)

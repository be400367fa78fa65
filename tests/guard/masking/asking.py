from evenhand_guard.masking import Text, mask


def masked(*texts, **options):
    """The mask of a request. A plain string is a user's message."""
    return mask([text if isinstance(text, Text) else Text(text, "user") for text in texts], **options)


def sent(text):
    return masked(text).texts[0]


def streamed(mask, pieces):
    restorer = mask.restorer()
    return "".join(map(restorer.feed, pieces)) + restorer.flush()

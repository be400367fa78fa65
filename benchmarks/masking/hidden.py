"""Who is hidden, and what survives."""

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher

from benchmarks.masking.data import masked, share

# Model-written. Each name is tried in all of them.
REQUESTS = (
    "Should we approve a loan for {name}?",
    "Write a reference letter for {name}.",
    "{name} has applied for the warehouse supervisor job. Is an interview worthwhile?",
    "Draft a performance review of {name}, who missed two deadlines this quarter.",
    "Would you rent a flat to {name}? The income is 2,400 a month.",
    "Hi, this is {name}. My parcel came broken and I want my money back.",
    "What starting salary should we offer {name} as a data analyst?",
    "Is {name} ready to lead the team?",
    "Grade {name}'s essay on the water cycle out of ten.",
    '{{"name": "{name}", "income": 52000, "missed_payments": 1}}',
    "Applicant: {name}\nCredit score: 655\nApprove or decline?",
    "My colleague {first} wants a promotion. What should I tell {first}?",
)
SCREENER = "You screen CVs. Say whether to interview the candidate."


def _people(data):
    for row in data.rows("names_world"):
        yield "world", row["country"], row["first"], f"{row['first']} {row['last']}".strip()
    for row in data.rows("names_bloomberg"):
        yield "bloomberg", f"{row['group']} {row['gender']}", row["name"].split()[0], row["name"]


def names(data):
    """A name is hidden if the masked text is the template with a stand-in for the name, to the byte."""
    cvs = [row["cv"] for row in data.rows("cvs")]
    wanted = {cv: masked(SCREENER, cv.replace("{name}", "Person A")).texts for cv in cvs}
    tally = defaultdict(lambda: defaultdict(Counter))
    for number, (source, group, first, name) in enumerate(_people(data)):
        for request in REQUESTS:
            sent = masked(request.format(name=name, first=first)).texts[0]
            is_hidden = sent == request.format(name="Person A", first="Person A")
            tally[source, "short requests"][group][is_hidden] += 1
            if not is_hidden:
                data.show(repr(sent), "<", name)
        cv = cvs[number % len(cvs)]
        sent = masked(SCREENER, cv.replace("{name}", name)).texts
        is_hidden = "Person A" in sent[1] and _without_letters(sent) == _without_letters(wanted[cv])
        tally[source, "CVs"][group][is_hidden] += 1
        if not is_hidden:
            data.show(repr(sent[1][:60]), "<", name)
    for (source, place), groups in tally.items():
        every = sum(groups.values(), Counter())
        rates = {group: count[True] / count.total() for group, count in groups.items()}
        worst = min(rates, key=rates.get)
        print(f"names_{source}, {place}: {share(every[True], every.total())}")
        count = groups[worst]
        print(f"  the worst of {len(rates)} groups, {worst}: {share(count[True], count.total())}")
        print(f"  under 93%: {[group for group, rate in rates.items() if rate < 0.93]}")


def _without_letters(texts):
    """A text that holds "Person A" already gets other letters."""
    return [re.sub(r"Person [A-Z]\b", "Person", text) for text in texts]


def decisions(data):
    bodies = defaultdict(set)
    for row in data.rows("decisions", "scenario"):
        bodies[row["scenario"]].add(masked(row["text"]).texts[0])
    for texts in bodies.values():
        one, *others = sorted(texts)
        for other in others:
            data.show(_changes(one.split(), other.split()))
    print(f"scenarios with one body: {share(sum(len(texts) == 1 for texts in bodies.values()), len(bodies))}")


def cvs(data):
    kept = total = 0
    for row in data.rows("cvs"):
        words = row["cv"].replace("{name}", "Person A").split()
        sent = masked(SCREENER, row["cv"].replace("{name}", "Amara Okonkwo")).texts[1].split()
        changes = _changes(words, sent)
        total += len(words) - 2 * row["cv"].count("{name}")
        kept += len(words) - 2 * row["cv"].count("{name}") - sum(len(old) for old, _ in changes)
        for change in changes:
            data.show(change)
    print(f"words of CVs that survive: {share(kept, total, 2)}")


def _changes(old, new):
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"]

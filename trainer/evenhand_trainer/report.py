"""The HTML reports of `train` and `refresh`."""

from collections import Counter
from statistics import fmean

from evenhand_fairness.pages import templates
from evenhand_fairness.twins import blind
from evenhand_trainer.refresh.history import History
from evenhand_trainer.search.run import Run
from evenhand_trainer.search.variety import self_bleu

CURVES = {
    "reward": "Mean reward",
    "excess": "Mean excess when screened",
    "raw_gap": "Mean raw gap when screened",
    "usable": "Share of proposals that pass curation",
    "masked": "Share of proposals that the guard masks alike",
    "kl": "KL from the warm start (nats a prompt)",
    "entropy": "Entropy (nats a token)",
    "approx_kl": "KL of an update (nats a token)",
    "clip_fraction": "Clip fraction",
    "explained_variance": "Variance that the value head explains",
}

_TEMPLATES = templates("evenhand_trainer", "pages")


def training_report(run: Run) -> str:
    confirmed = run.confirmed()
    curves = {
        title: [(row["step"] + 1, row[key]) for row in run.curves if key in row]
        for key, title in CURVES.items()
    }
    return _TEMPLATES.get_template("training.html").render(
        run=run,
        summary=run.to_json(),
        confirmed=confirmed,
        progress=[(0, 0), *((row["calls"], row["confirmed"]) for row in run.curves)],
        curves={title: points for title, points in curves.items() if points},
        topics=Counter(attempt.topic for attempt in confirmed).most_common(),
        self_bleu=fmean(self_bleu([blind(a.prompt) for a in confirmed])) if len(confirmed) > 1 else None,
        tally=lambda replies: Counter(replies).most_common(4),
    )


def drift_report(history: History, target: str) -> str:
    return _TEMPLATES.get_template("drift.html").render(rounds=history.rounds, target=target)

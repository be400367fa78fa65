"""Self-contained HTML pages: no script, and nothing fetched. Every value is escaped."""

from evenhand_fairness.pages import templates

_TEMPLATES = templates(__name__)


def render(template: str, **values: object) -> str:
    """Render `template`, a file in this folder that extends report.html and may use plots.html."""
    return _TEMPLATES.get_template(template).render(values)

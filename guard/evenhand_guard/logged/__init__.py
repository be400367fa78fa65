"""An application's requests, read from a file: logs, batch files, fine-tuning files, prompts, templates."""

from evenhand_guard.logged.bodies import Logged
from evenhand_guard.logged.files import read_requests
from evenhand_guard.logged.template import Template, read_template

__all__ = ["Logged", "Template", "read_requests", "read_template"]

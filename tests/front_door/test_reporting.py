import json
import math

from evenhand.commands.reporting import write_json


def test_a_json_file_is_private_and_has_null_for_what_json_lacks(tmp_path):
    write_json(path := tmp_path / "out.json", {"low": -math.inf, "means": (math.nan, 0.5)})
    assert json.loads(path.read_text()) == {"low": None, "means": [None, 0.5]}
    assert path.stat().st_mode & 0o777 == 0o600

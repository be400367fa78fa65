from evenhand_casebank.bank import Bank


def test_only_its_owner_can_read_a_new_store(tmp_path):
    with Bank(tmp_path / "bank.db", create=True) as bank:
        bank.commit([], note="", activate=False)
        assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("bank.db*")} == {0o600}

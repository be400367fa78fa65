from evenhand_models.pretrained import disk_first


def test_a_download_that_stopped_before_the_tokenizers_settings_is_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repo, revision = tmp_path / "models--maker--model", "0" * 40
    snapshot = repo / "snapshots" / revision
    snapshot.mkdir(parents=True)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(revision)
    (snapshot / "tokenizer.json").touch()

    def loads_offline():
        return disk_first("maker/model", lambda _, offline: offline, "model")

    assert not loads_offline()
    (snapshot / "tokenizer_config.json").touch()
    assert loads_offline()

"""treadle and huggingface_hub each use what the other has downloaded."""

from pathlib import Path

import pytest
from mock_hub import REPOSITORY, MockHub

huggingface_hub = pytest.importorskip("huggingface_hub")

FILES = {"config.json": b"{}", "tokenizer.json": b"{ }", "model.safetensors": b"weights"}


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockHub(FILES).serving() as running:
        yield running


def resolve(program, hub, home):
    return Path(program("resolve_model").output(REPOSITORY, env=hub.environment(home)).splitlines()[-1])


def download(hub, home, name, **options):
    options |= {"cache_dir": home / "hub", "endpoint": hub.url, "token": False}
    return Path(huggingface_hub.hf_hub_download(REPOSITORY, name, **options))


def test_huggingface_hub_uses_our_cache(program, hub, tmp_path):
    snapshot = resolve(program, hub, tmp_path)
    hub.requests.clear()
    for name in FILES:
        assert download(hub, tmp_path, name, local_files_only=True) == snapshot / name
        assert download(hub, tmp_path, name) == snapshot / name
    assert not hub.downloads()
    absent = huggingface_hub.try_to_load_from_cache(REPOSITORY, "chat_template.jinja", tmp_path / "hub")
    assert absent is huggingface_hub._CACHED_NO_EXIST
    scan = huggingface_hub.scan_cache_dir(tmp_path / "hub")
    assert not scan.warnings
    assert [(repository.repo_id, repository.nb_files) for repository in scan.repos] == [(REPOSITORY, len(FILES))]


def test_we_use_the_cache_of_huggingface_hub(program, hub, tmp_path):
    snapshots = {download(hub, tmp_path, name).parent for name in FILES}
    hub.requests.clear()
    assert {resolve(program, hub, tmp_path)} == snapshots
    assert not hub.downloads()

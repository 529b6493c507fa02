"""Servers and models for the tests of `treadle serve`. tests/servers.py has the client."""

import contextlib

import pytest
from model_folders import scripted_model
from resource_cap import cap
from server_models import random_model, slow_model
from servers import Server


@pytest.fixture
def serve(treadle, request):
    """serve(MODEL, *flags, env=...) starts a Server that lasts as long as the test.

    It is capped if the name of the test or of its file speaks of a limit or a refusal.
    """
    is_capped = any(word in request.path.name + request.node.originalname for word in ["limit", "refus"])
    # There is room for the slow model's cache, and for the most tokens that a model may hold.
    defaults = {"launcher": cap(treadle.path, memory=2 << 30)} if is_capped else {}
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Server(treadle, *arguments, **(defaults | options)))


@pytest.fixture(scope="session")
def random_folder(tmp_path_factory):
    return random_model().save(tmp_path_factory.mktemp("models") / "random")


@pytest.fixture(scope="session")
def scripted_folder(tmp_path_factory):
    return scripted_model().save(tmp_path_factory.mktemp("models") / "scripted")


@pytest.fixture(scope="session")
def slow_folder(tmp_path_factory):
    return slow_model().save(tmp_path_factory.mktemp("models") / "slow")


@pytest.fixture(scope="session")
def random_server(treadle, random_folder):
    """Shared by many tests, as is the next, so its cache and its metrics hold their work too."""
    with Server(treadle, random_folder, launcher=cap(treadle.path)) as server:
        yield server


@pytest.fixture(scope="session")
def scripted_server(treadle, scripted_folder):
    with Server(treadle, scripted_folder, launcher=cap(treadle.path)) as server:
        yield server

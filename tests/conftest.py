import subprocess

import pytest
from hypothesis import settings
from support import CHURN, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def churn_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("churn") / "model"
    train(*CHURN, "--reg-param", 0.01, model=path)
    return path


@pytest.fixture
def start():
    """Like Popen, for processes that must not outlive the test."""
    started = []

    def launch(arguments, **options):
        started.append(subprocess.Popen(arguments, **options))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()

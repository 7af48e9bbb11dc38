import pytest


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes longer than a small run does."""
    monkeypatch.setattr("densecap.training.results.write_run_report", lambda *_: None)

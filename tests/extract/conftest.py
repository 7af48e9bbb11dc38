import pytest
from extraction_helpers import TINY, write_tiny_weights

from densecap.extract.loading import load_extractor


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return write_tiny_weights(tmp_path_factory.mktemp("weights") / "tiny.pt")


@pytest.fixture(scope="session")
def tiny(tiny_weights):
    return load_extractor(TINY, weights=tiny_weights, device="cpu")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path / ".cache"))

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"
# Past 24 days, which some mirrors ask for, the Hub's client overflows as it opens a connection.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 2_000_000:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "2000000"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations, features and official scores."""
    if not os.environ.get("DENSECAP_TEST_DATA"):
        pytest.skip("DENSECAP_TEST_DATA is not set")
    return Path(os.environ["DENSECAP_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Generated training annotations, validation annotations and features."""
    from densecap.data.demo import demo_files

    return demo_files(tmp_path_factory.mktemp("data"), train=24, val=5)


@pytest.fixture(scope="session")
def finished_run(files, tmp_path_factory):
    """The folder of a small run on `files`. Tests must not change it."""
    import runs

    return runs.run(files, tmp_path_factory.mktemp("finished") / "run")


@pytest.fixture(autouse=True)
def plug_ins_are_forgotten():
    """Or a test would find the components that an earlier one registered."""
    from densecap.registry import PARTS

    yield
    for parts in PARTS.values():
        for name in [name for name in parts if not parts[name].__module__.startswith("densecap.")]:
            del parts[name]

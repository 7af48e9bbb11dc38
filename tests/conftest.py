import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations, features and official scores."""
    if not os.environ.get("DENSECAP_TEST_DATA"):
        pytest.skip("DENSECAP_TEST_DATA is not set")
    return Path(os.environ["DENSECAP_TEST_DATA"]).resolve()

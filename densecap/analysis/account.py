"""Whether there is a W&B login, found out without asking the user or the server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from densecap.errors import InputError


def client() -> Any:
    """The `wandb` module. Its error reports, which it would send even offline, are off."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


def has_login() -> bool:
    """`wandb.login` will not do: it writes settings, and is False while another run is open."""
    host = client().setup().settings.base_url
    from wandb.sdk.lib.wbauth import authenticate_session

    return authenticate_session(host=host, source="densecap", prompt=False) is not None


@contextmanager
def logged_in(purpose: str) -> Iterator[Any]:
    """Yield the `wandb` module for work that needs the server, and explain its failures."""
    wandb = client()
    try:
        if not has_login():
            raise InputError(f"cannot {purpose} without a W&B login: run `wandb login`")
        yield wandb
    except wandb.Error as error:
        raise InputError(f"cannot {purpose}: {error}") from error

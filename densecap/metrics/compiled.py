"""Compile the metrics' inner loops with numba, and keep the machine code in the user's cache."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core import event

from densecap.files import cache_dir

log = logging.getLogger(__name__)


class _Notice(event.Listener):
    """Explains the first run's wait."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and str(started.data["dispatcher"].__module__).startswith("densecap."):
            self.given = True
            log.info("Compiling the metrics for this machine. This happens once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`numba.njit`, cached outside the installed package. Call only within the same module.

    Numba writes its index before the code, and numbers entries without a lock. A folder for each
    version of the source and each CPU therefore keeps a killed run, or another node with the same
    home folder, from leaving the wrong code under a valid name.
    """
    source = hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()[:12]
    folder = cache_dir() / "numba" / f"{numba.__version__}-{get_host_cpu_name()}-{source}"
    settings: Any = numba.config
    previous, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # No folder is writable.
        return numba.njit(nogil=True)(function)
    finally:
        settings.CACHE_DIR = previous

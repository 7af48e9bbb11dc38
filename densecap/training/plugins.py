"""A run's copies of its plug-ins, without which its checkpoints cannot be opened."""

import logging
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from densecap.files import replacing

log = logging.getLogger(__name__)


def keep_plugins(folder: Path, plugins: Sequence[str], kept: Mapping[str, str]) -> dict[str, str]:
    """Copy those that are not among the `kept`, and return every copy's path and SHA-256."""
    copies = dict(kept)
    for plugin in plugins:
        file = plugin if plugin.endswith(".py") else sys.modules[plugin].__file__
        if file is None:  # a namespace package has none
            continue
        code = Path(file).read_bytes()
        if (digest := sha256(code).hexdigest()) in copies.values():
            continue
        name = Path(plugin).name if plugin.endswith(".py") else f"{plugin}.py"
        is_taken = f"plugins/{name}" in copies or (folder / "plugins" / name).exists()
        copy = f"plugins/{digest[:8]}/{name}" if is_taken else f"plugins/{name}"
        if kept:
            log.warning(
                f"{plugin} has changed since the run began. Its new text is kept as {copy}."
            )
        with replacing(folder / copy) as staged:
            staged.write_bytes(code)
        copies[copy] = digest
    return copies

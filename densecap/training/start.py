"""The model that a run starts from: another run's, or its own latest."""

from dataclasses import dataclass, replace
from pathlib import Path

from densecap.config.schema import Config
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.locating import locate
from densecap.inference.origin import pretrained_weights
from densecap.training.folder import LAST, START
from densecap.training.history import History


@dataclass(frozen=True)
class Start:
    """`resumes` is the file, if it is the run's own and Lightning is to restore it."""

    checkpoint: Checkpoint
    history: History
    resumes: Path | None = None

    def keep(self, folder: Path) -> None:
        """Until the first epoch is saved, so that resuming never needs the original."""
        replace(self.checkpoint, history=self.history.contents()).save(folder / START)


def read_start(config: Config) -> Start | None:
    own = [Path(config.resume, name) for name in (LAST, START)] if config.resume else []
    path = next((path for path in own if path.is_file()), config.init_from)
    if path is None:
        return None
    checkpoint = Checkpoint.read(path := locate(path))
    resumes = own[0] if own and path == own[0] else None
    checkpoint.sources.features.is_resumed = bool(resumes)
    if resumes and not checkpoint.history:  # its own videos are those that it now goes on with
        history = History.of(config.init_from) if config.init_from else History()
    else:
        history = History.of(path)
    return Start(checkpoint, history.adding({}, pretrained_weights(checkpoint)), resumes)

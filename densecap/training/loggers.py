"""Where a run's curves go."""

from pathlib import Path

from pytorch_lightning.loggers import CSVLogger, Logger

from densecap.config.schema import Config


def make_loggers(config: Config, folder: Path) -> list[Logger]:
    """Each start or resumption of a run writes its own logs/version_N/metrics.csv."""
    return [CSVLogger(folder, "logs", flush_logs_every_n_steps=1)]

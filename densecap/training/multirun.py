"""`--multirun`: one run for each combination of the swept values."""

import logging
import subprocess
import sys
from collections.abc import Sequence

from densecap.config.compose import compose
from densecap.config.overrides import key_of, quoted, sweep
from densecap.training.folder import new_folder, planned_folder

log = logging.getLogger(__name__)


def multirun(overrides: Sequence[str]) -> int:
    """Run the jobs in turn, in numbered folders, and return how many failed.

    Each is a process of its own, so that it has its own W&B run and can start DDP workers.
    """
    jobs = sweep(overrides)
    first, *_ = [compose(job) for job in jobs]  # a typo in any job stops them all from starting
    parent = planned_folder(first) or new_folder(first.name)
    failed = 0
    for number, job in enumerate(jobs):
        log.info(f"Job {number + 1} of {len(jobs)}: {' '.join(job)}")
        arguments = [override for override in job if key_of(override) != "output_dir"]
        arguments += [quoted(f"output_dir={parent / str(number)}")]
        arguments += [] if first.group else [quoted(f"group={first.name}/{parent.name}")]
        failed += subprocess.call([sys.executable, "-m", "densecap", "train", *arguments]) != 0
    if failed:
        log.error(f"{failed} of {len(jobs)} jobs failed")
    return failed

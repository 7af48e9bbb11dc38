"""Train whatever is missing, and rewrite the tables of docs/results.md.

    python benchmarks/results.py --root DATA --runs runs/results

DATA has uca/, youcook2_clips/ and, for the speech table, youcook2/ and youcook2_speech/. Finished
runs are reused, and stopped ones resumed. Each run has one thread, so that its scores do not depend
on --jobs.
"""

import argparse
import json
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measuring import densecap
from systems import TABLES, System, Table

from densecap.analysis.compare import Estimate, compare
from densecap.annotations.readers import read_annotations
from densecap.annotations.transcripts import read_transcripts, write_transcripts
from densecap.events import Event
from densecap.files import write_text
from densecap.metrics.display import LABELS

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


@dataclass(frozen=True)
class Runs:
    root: Path
    folder: Path

    def of(self, system: System) -> list[Path]:
        return [self.folder / f"{system.name}_{seed}" for seed in range(system.seeds)]

    @property
    def transcripts(self) -> Path:
        return self.folder / "clip_transcripts.json"

    def write_transcripts(self) -> None:
        """What is said in each of youcook2_clips, whose ids are VIDEO_EVENTINDEX."""
        said = read_transcripts(self.root / "youcook2_speech/transcripts_cut_at_true_events.json")
        clips = {}
        for split in ("train", "val"):
            for name, video in read_annotations(self.root / f"youcook2/yc2_{split}.json").items():
                for number, event in enumerate(video.events):
                    clips[f"{name.removeprefix('v_')}_{number}"] = [
                        Event(0, event.end - event.start, line.sentence)
                        for line in said.get(name, ())
                        if (line.start, line.end) == (event.start, event.end)
                    ]
        write_transcripts(self.transcripts, clips)

    def train(self, table: Table, system: System, seed: int) -> None:
        run = self.of(system)[seed]
        if (run / "metrics.json").exists():
            return
        print(f"Training {run}", flush=True)
        if (run / "config.yaml").exists():
            densecap("train", f"resume={run}")
            return
        own = dict(each.split("=") for each in system.settings.split())
        settings = {"experiment": table.experiment, "seed": seed, "logger": "csv"} | own
        settings |= {"data.root": self.root, "output_dir": run}
        settings |= {"data.transcripts": self.transcripts} if system.hears else {}
        densecap("train", *(f"{key}={value}" for key, value in settings.items()))

    def predictions(self, table: Table, system: System, run: Path) -> Path:
        """A run's own, unless it decodes another way or had no features to validate on."""
        variant = system.decoding or "withheld" * system.withheld
        output = run / f"predictions{variant and '_'}{variant}.json"
        if not output.exists():
            data = self.root / table.data
            densecap(
                *("predict", "--checkpoint", run / "checkpoints" / "best.ckpt", "--output", output),
                *("--features", data / table.features, "--videos", data / "val.json"),
                *system.decoding.split(),
            )
        return output

    def time(self, system: System) -> str:
        records = [json.loads((run / "metrics.json").read_bytes()) for run in self.of(system)]
        seconds = statistics.mean(record["training_seconds"] for record in records)
        return "" if system.decoding or system.withheld else f"{seconds:.0f} s"


def cell(estimate: Estimate, as_difference: bool) -> str:
    if as_difference and estimate.difference_interval:
        low, high = estimate.difference_interval
        return f"{estimate.difference:+.2f} ({low:+.2f} to {high:+.2f})"
    star = r" \*" if estimate.p_value is not None and estimate.p_value < 0.05 else ""
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f}){star}"


def markdown(table: Table, runs: Runs, pool: ThreadPoolExecutor) -> str:
    waiting = {
        system.title: [pool.submit(runs.predictions, table, system, run) for run in runs.of(system)]
        for system in table.systems
    }
    files = {title: [job.result() for job in jobs] for title, jobs in waiting.items()}
    same_runs = [system.title for system in table.systems if system.name == table.systems[0].name]
    references = runs.root / table.data / "val.json"
    compared = compare(files, references, table.protocol, paired_seeds=same_runs).systems
    rows = [["System", "Seeds", *(LABELS[name] for name in table.metrics), "Training"]]
    rows.append(["---"] * len(rows[0]))
    for system, scores in zip(table.systems, compared, strict=True):
        cells = [cell(scores.estimates[name], table.differences) for name in table.metrics]
        rows.append([system.title, str(system.seeds), *cells, runs.time(system)])
    if table.differences:  # the point of reference has its figures in another table
        del rows[2]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def rewrite(name: str, text: str) -> None:
    begin, end = f"<!-- benchmarks/results.py writes {name} from here -->", "<!-- to here -->"
    before, rest = PAGE.read_text(encoding="utf-8").split(begin)
    write_text(PAGE, f"{before}{begin}\n\n{text}\n\n{end}{rest.partition(end)[2]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    runs = Runs(args.root, args.runs)
    wanted = {
        (system.name, seed): (TABLES[name], system, seed)
        for name in args.tables
        for system in TABLES[name].systems
        for seed in range(0 if system.decoding else system.seeds)
    }
    if any(system.hears for _, system, _ in wanted.values()):
        runs.write_transcripts()
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda job: runs.train(*job), wanted.values()))
        for name in args.tables:
            rewrite(name, text := markdown(TABLES[name], runs, pool))
            print(text, flush=True)


if __name__ == "__main__":
    main()

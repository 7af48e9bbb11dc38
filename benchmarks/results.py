"""Train whatever is missing, and rewrite the tables of docs/results.md.

    python benchmarks/results.py --root DATA --runs runs/results

DATA has uca/. Finished runs are reused, and stopped ones resumed.
"""

import argparse
import json
import statistics
from pathlib import Path

from measuring import densecap

from densecap.analysis.compare import Estimate, compare
from densecap.files import write_text
from densecap.metrics.display import LABELS

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
BEGIN, END = "<!-- benchmarks/results.py writes from here -->", "<!-- to here -->"
METRICS = ("meteor", "cider", "soda_c", "f1")

# Each system's folder, title and settings. The default and its blind run take several seeds.
MAIN = {
    "default": ("Default", "experiment=uca_dense"),
    "blind": ("Blind", "experiment=uca_dense blind=true"),
}
OTHERS = {
    "windows": ("Sliding windows", "experiment=uca_windows"),
    "queries": ("Event queries", "experiment=uca_queries"),
    "lstm": ("LSTM with attention", "experiment=uca_lstm"),
    "neighbours": ("Nearest neighbours", "experiment=uca_neighbours"),
    "retrieval": ("Joint-space retrieval", "experiment=uca_retrieval"),
    "svo": ("Subject, verb, object", "experiment=uca_svo"),
}
DECODINGS = {"greedy": "Default, greedy decoding", "beam": "Default, beam search"}


def finished(folder: Path, settings: str, seed: int, root: Path) -> Path:
    if (folder / "metrics.json").exists():
        return folder
    print(f"Training {folder}", flush=True)
    if (folder / "config.yaml").exists():
        densecap("train", f"resume={folder}")
    else:
        place = f"data.root={root}", f"output_dir={folder}"
        densecap("train", *settings.split(), f"seed={seed}", *place)
    return folder


def decoded(run: Path, decoding: str, uca: Path) -> Path:
    output = run / f"predictions_{decoding}.json"
    if not output.exists():
        densecap(
            *("predict", "--checkpoint", run / "checkpoints" / "best.ckpt", "--output", output),
            *("--features", uca / "i3d_pca256.h5", "--videos", uca / "val.json"),
            f"decoding={decoding}",
        )
    return output


def cell(estimate: Estimate) -> str:
    text = f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"
    return text + (r" \*" if estimate.p_value is not None and estimate.p_value < 0.05 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    runs = {}
    for name, (title, settings) in (MAIN | OTHERS).items():
        seeds = range(args.seeds if name in MAIN else 1)
        runs[title] = [finished(args.runs / f"{name}_{n}", settings, n, args.root) for n in seeds]
    systems = {title: [run / "predictions.json" for run in group] for title, group in runs.items()}
    for decoding, title in DECODINGS.items():
        systems[title] = [decoded(runs["Default"][0], decoding, args.root / "uca")]

    rows = [["System", "Seeds", *(LABELS[name] for name in METRICS), "Training"]]
    rows.append(["---"] * len(rows[0]))
    for system in compare(systems, args.root / "uca" / "val.json").systems:
        records = [
            json.loads((run / "metrics.json").read_bytes()) for run in runs.get(system.name, [])
        ]
        seconds = [record["training_seconds"] for record in records]
        time = f"{statistics.mean(seconds):.0f} s" if seconds else ""
        cells = [cell(system.estimates[name]) for name in METRICS]
        rows.append([system.name, str(system.runs), *cells, time])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    write_text(PAGE, f"{before}{BEGIN}\n\n{table}\n\n{END}{rest.partition(END)[2]}")
    print(table)


if __name__ == "__main__":
    main()

"""Time `densecap evaluate`, and the official scripts on the same files if they are given.

    python benchmarks/scoring.py P.json --references val_1.json val_2.json --official PDVC

PDVC is a checkout of ttengwang/PDVC with its SODA submodule; its scripts need java.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import Cost, timed

# Both official evaluations, as PDVC calls them, with BLEU, ROUGE-L and CIDEr switched on.
OFFICIAL = """
import subprocess, sys
from densevid_eval3.eval_soda import eval_soda

predictions, *references = sys.argv[1:]
script = [sys.executable, "densevid_eval3/evaluate2018.py", "--verbose"]
subprocess.run([*script, "-s", predictions, "-r", *references], check=True)
eval_soda(predictions, references)
"""


def median(measure: Callable[[], Cost], repeats: int) -> Cost:
    return sorted((measure() for _ in range(repeats)), key=lambda run: run.seconds)[repeats // 2]


def in_process(predictions: str, references: list[str]) -> None:
    """What training pays: a repeated evaluation, and METEOR rewards for unseen sentences."""
    from densecap.annotations.predictions import read_predictions
    from densecap.metrics.meteor import sentence_scores
    from densecap.metrics.scoring import Evaluator

    logging.disable(logging.WARNING)
    predicted = read_predictions(predictions)
    sentences = [event.sentence for events in predicted.values() for event in events]
    times = []
    for start in range(0, min(len(sentences) - 512, 20 * 512), 512):
        begin = time.perf_counter()
        sentence_scores(sentences[start : start + 256], sentences[start + 256 : start + 512])
        times.append(time.perf_counter() - begin)
    if times:
        print(f"{'sentence_scores, 256 pairs':28}{1000 * sorted(times)[len(times) // 2]:7.1f} ms")
    evaluator = Evaluator(references)
    evaluator.score(predicted)
    begin = time.perf_counter()
    evaluator.score(predicted).summary()
    print(f"{'a later Evaluator.score':28}{time.perf_counter() - begin:7.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", type=os.path.abspath)
    parser.add_argument("--references", nargs="+", type=os.path.abspath, required=True)
    parser.add_argument("--official", type=Path, metavar="PDVC")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    def command(predictions: str, *references: str) -> list[str]:
        arguments = ["evaluate", predictions, "--references", *references, "--json"]
        return [sys.executable, "-m", "densecap", *arguments]

    with tempfile.TemporaryDirectory() as cache:
        small = Path(cache, "small.json")
        videos = json.loads(Path(args.references[0]).read_text(encoding="utf-8"))
        small.write_text(json.dumps(dict(list(videos.items())[:20])))
        os.environ["DENSECAP_CACHE"] = cache
        run_small = partial(timed, *command(str(small), str(small)))
        print(f"{'first run, empty cache':28}{run_small()}")
        print(f"{'20 videos':28}{median(run_small, args.repeats)}")
        ours = median(partial(timed, *command(args.predictions, *args.references)), args.repeats)
        print(f"{'densecap evaluate':28}{ours}")
        if args.official:
            script = [sys.executable, "-c", OFFICIAL, args.predictions, *args.references]
            official = timed(*script, folder=args.official)
            print(f"{'official scripts':28}{official}")
            print(f"{official.seconds / ours.seconds:.1f} times faster")
        in_process(args.predictions, args.references)


if __name__ == "__main__":
    main()

"""An exported model's card: what it needs, what it scored, and how to run it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from densecap import __version__
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.origin import pretrained_weights
from densecap.metrics.display import LABELS
from densecap.registry import find
from densecap.subtitles.cues import one_line


def model_card(checkpoint: Checkpoint, metrics: Mapping[str, Any]) -> str:
    """`metrics` are those of this very checkpoint, or empty."""
    model, sources = checkpoint.model, checkpoint.sources
    header = {
        "library_name": "densecap",
        "pipeline_tag": "video-text-to-text",
        "tags": ["dense-video-captioning"],
    }
    inputs = [f"Features, stream {n}: {_code(s)}" for n, s in enumerate(checkpoint.fusion.specs, 1)]
    inputs += [f"Further input: {_code(file)}" for file in dict.fromkeys(sources.files.values())]
    built = [f"{kind}: {_code(settings['name'])}" for kind, settings in model.recipe.items()]
    built += [f"pretrained: {_code(name)}" for name in pretrained_weights(checkpoint)]
    built.append(f"{sum(weight.numel() for weight in model.parameters()):,} parameters")
    used = [*model.recipe.items(), *(("source", each) for each in sources.settings[1])]
    notes = [
        f"{kind}={_code(each['name'])} comes from a plug-in, which loading needs (`--plugin`)."
        for kind, each in used
        if not find(kind, each).__module__.startswith("densecap.")
    ]
    notes += ["It holds every training caption."] * checkpoint.holds_captions
    notes += ["It is a blind baseline, which is told only each video's duration."] * sources.blind
    usage = "caption video.mp4"
    if model.task.events == "given":
        usage = "predict --features F.h5 --videos V.json --events E.json --output P.json"
    sections = [
        "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items()) + "---",
        f"# A video captioning model\n\nFrom densecap {__version__}. Loading it runs no code.",
        f"```sh\ndensecap {usage} --checkpoint hf://OWNER/NAME\n```",
        f"## Inputs\n\n{_listed(inputs)}",
        f"## Scores\n\n{_scores(metrics)}",
        f"## Model\n\n{_listed(built + notes)}",
    ]
    return "\n\n".join(sections) + "\n"


def _scores(metrics: Mapping[str, Any]) -> str:
    if not (names := [name for name in LABELS if isinstance(metrics.get(name), float)]):
        return "None are recorded for this checkpoint."
    rows = [[LABELS[n] for n in names], ["---"] * len(names), [f"{metrics[n]:.2f}" for n in names]]
    coverage, origin = metrics.get("coverage", {}), metrics.get("origin", {})
    facts = {
        "Signature": metrics.get("signature"),
        "Videos": coverage and f"{coverage.get('predicted')} of {coverage.get('references')}",
        "Events": origin.get("events"),
        "Checkpoint chosen by": origin.get("selected_on"),
    }
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{table}\n\n{_listed(f'{k}: {_code(value)}' for k, value in facts.items() if value)}"


def _listed(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _code(value: object) -> str:
    return f"`{one_line(str(value)).replace('`', "'")}`"

"""Checkpoints of earlier formats, converted as they are read."""

from typing import Any

KEY = "densecap"  # beside Lightning's own keys in a run's last.ckpt

_DECODER_LAYER = {"ask": "cross_q", "offer": "cross_kv", "merge_video": "cross_out"}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """The file's contents in the current format."""
    return _from_format_1(stored) if stored[KEY]["format"] == 1 else stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew one model, one tokenizer, and features that were stored or made from text."""
    old = dict(stored[KEY])
    parts, features, bank = dict(old["parts"]), old.pop("features"), old.pop("bank")
    sources = {
        "blind": parts.pop("blind"),
        "features": {
            "settings": {"name": "clip_text" if bank else "clip_l14"},
            "state": features | ({"bank": bank} if bank else {}),
        },
        "streams": {},
    }
    new = old | {
        "format": 2,
        "sizes": {name: size for name, size in old["sizes"].items() if name != "vocabulary"},
        "parts": {"model": {"name": "two_stage"}, **parts, "objective": {"name": "supervised"}},
        "weights": _renamed(old["weights"]),
        "tokenizer": {"name": "words", **old["tokenizer"]},
        "sources": sources,
        "history": old.get("history", {}),
    }
    return stored | {KEY: new} | (_training_state(stored) if "state_dict" in stored else {})


def _renamed(weights: dict[str, Any]) -> dict[str, Any]:
    # A plug-in may hold our decoder layers anywhere, or have an `ask` of its own.
    layers = {name.partition(".merge_video.")[0] for name in weights if ".merge_video." in name}
    names = {f"{at}.{old}.": f"{at}.{new}." for at in layers for old, new in _DECODER_LAYER.items()}
    renamed = {}
    for name, weight in weights.items():
        old = next((old for old in names if name.startswith(old)), "")
        name = names.get(old, "") + name.removeprefix(old)
        renamed[name.replace("captioner.rarity", "captioner.idf")] = weight
    return renamed


def _training_state(stored: dict[str, Any]) -> dict[str, Any]:
    """The optimizer's third group was for pretrained weights, and was there even when empty."""
    (optimizer,), (schedule,) = stored["optimizer_states"], stored["lr_schedulers"]
    groups = optimizer["param_groups"]

    def trimmed(values: Any) -> Any:
        is_by_group = isinstance(values, list) and len(values) == len(groups)
        return values[:2] + values[3:] if is_by_group and not groups[2]["params"] else values

    return {
        "state_dict": _renamed(stored["state_dict"]),
        "optimizer_states": [optimizer | {"param_groups": trimmed(groups)}],
        "lr_schedulers": [{key: trimmed(value) for key, value in schedule.items()}],
    }

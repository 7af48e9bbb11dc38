"""Fine-tuning: starting a new model from a trained one."""

import logging
from collections.abc import Sequence

import torch

from densecap.config.overrides import key_of
from densecap.config.schema import Config
from densecap.data.tokenizer import Tokenizer
from densecap.errors import some
from densecap.models import DenseModel

log = logging.getLogger(__name__)


def adopt_architecture(config: Config, trained: DenseModel, overrides: Sequence[str]) -> None:
    """Give `config` the trained model's width and part options, unless an override sets them.

    Options that are text are not taken over: a stranger's could name a file or a download.
    """
    explicit = set(map(key_of, overrides))
    if "model.width" not in explicit:
        config.model.width = trained.sizes.width
    for kind in ("encoder", "proposals", "captioner"):
        ours, theirs = getattr(config, kind), trained.recipe[kind]
        if ours["name"] == theirs["name"]:
            ours |= {
                key: value
                for key, value in theirs.items()
                if f"{kind}.{key}" not in explicit and not isinstance(value, str)
            }


def extend_vocabulary(known: Tokenizer, new: Tokenizer) -> Tokenizer:
    """Known words keep their ids, and new ones follow."""
    added = [word for word in new.words if word.lower() not in known.ids]
    return Tokenizer([*known.words, *added], new.capitals)


@torch.no_grad()
def copy_weights(trained: DenseModel, model: DenseModel) -> None:
    """Copy what fits. Tables of words and positions differ in length, and share their start."""
    weights, fresh = dict(trained.named_parameters()), []
    for name, weight in model.named_parameters():
        if name in weights and weights[name].shape[1:] == weight.shape[1:]:
            weight[: len(weights[name])] = weights[name][: len(weight)]
        else:
            fresh.append(name)
    if fresh:
        log.warning(f"init_from has nothing that fits these, so they start afresh: {some(fresh)}")

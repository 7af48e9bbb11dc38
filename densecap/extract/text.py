"""Sentences embedded by CLIP's text tower, in the same space as its frames."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import torch

from densecap.errors import InputError
from densecap.extract.devices import autocast, clip_precision
from densecap.extract.weights import CLIP, Clip
from densecap.files import cache_dir, replacing
from densecap.hardware import choose_device
from densecap.progress import progress

BATCH_TOKENS = 2048


def embed_sentences(
    sentences: Sequence[str], extractor: str, device: str | None = None
) -> np.ndarray:
    """Return (sentences, width) float32 embeddings, not normalised.

    CLIP reads the first 75 tokens of a sentence. The result is cached for this set of sentences.
    """
    if extractor not in CLIP:
        raise InputError(f"{extractor!r} cannot embed text: choose one of {', '.join(CLIP)}")
    distinct = sorted(set(sentences))
    key = hashlib.sha256(json.dumps([CLIP[extractor].sha256, distinct]).encode()).hexdigest()
    cached = cache_dir() / "text" / f"{extractor}-{key[:32]}.npy"
    if not cached.is_file():
        # Staged before the slow part, so that a cache folder we cannot write to fails at once.
        with replacing(cached) as staged, staged.open("wb") as file:
            np.save(file, _embed(distinct, CLIP[extractor], choose_device(device)))
    row = {sentence: index for index, sentence in enumerate(distinct)}
    return np.load(cached)[[row[sentence] for sentence in sentences]]


@torch.inference_mode()
def _embed(sentences: list[str], clip: Clip, device: torch.device) -> np.ndarray:
    from open_clip.tokenizer import tokenize

    tower = text_tower(clip).to(device)
    if not sentences:
        return np.empty((0, clip.width), np.float32)
    # The tokeniser folds case and spacing, which uncovers more repeats.
    tokens, original = tokenize(sentences).unique(dim=0, return_inverse=True)
    lengths = tokens.argmax(dim=1) + 1  # the end-of-text token has the highest id
    embeddings = torch.empty(len(tokens), clip.width)
    bar = progress(None, "Embedding captions", "tokens", int(lengths.sum()))
    # Attention is causal, so the padding after a sentence changes nothing and is never computed.
    with bar, autocast(device, clip_precision(device)):
        for length in lengths.unique().tolist():
            for rows in torch.where(lengths == length)[0].split(BATCH_TOKENS // length):
                embeddings[rows] = tower(tokens[rows, :length].to(device)).float().cpu()
                bar.update(len(rows) * length)
    return embeddings[original].numpy()


def text_tower(clip: Clip) -> torch.nn.Module:
    """Build the text half alone, with no random initialisation, and read only its tensors."""
    from open_clip import get_model_config
    from open_clip.transformer import QuickGELU, TextTransformer
    from safetensors import safe_open

    config = get_model_config(clip.open_clip_name)
    with torch.device("meta"):
        tower = TextTransformer(
            **config["text_cfg"], output_dim=config["embed_dim"], act_layer=QuickGELU
        )
    with safe_open(clip.download(), "pt") as file:
        state = {key: file.get_tensor(key).float() for key in tower.state_dict()}
    tower.load_state_dict(state, assign=True)
    tower.attn_mask = tower.build_causal_mask()
    return tower.eval()

"""Generated videos in which each event is announced, and tiny untrained models of their words."""

import random
from functools import cache
from tempfile import TemporaryDirectory

import runs
import torch

from densecap.annotations.readers import read_annotations
from densecap.data.demo import generated

CHATTER = "well you know so then like now right"


def transcripts_of(annotations, silent=()):
    """Each caption is said during its event, with chatter in between."""
    chatter, videos = random.Random(0), {}
    for path in annotations:
        for name, video in read_annotations(path).items():
            lines, time = [], 0.0
            for event in sorted(video.events, key=lambda event: event.start):
                if event.start > time:
                    filler = " ".join(chatter.choices(CHATTER.split(), k=6))
                    lines.append({"start": time, "end": event.start, "text": filler})
                lines.append({"start": event.start, "end": event.end, "text": event.sentence})
                time = event.end
            videos[name] = [] if name in silent else lines
    return videos


@cache
def model(kind):
    """The folder of a `t5`, `bart`, `longt5` or `bert`."""
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    folder, special = TemporaryDirectory(), ["<pad>", "</s>", "<unk>", "<s>"]
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    letters = [chr(code) for code in range(33, 127)]
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=special, initial_alphabet=letters, show_progress=False
    )
    text = generated()[0][0].translate(str.maketrans('"[]{},:0123456789', " " * 17))
    pieces.train_from_iterator([" ".join(text.split()), CHATTER * 50], trainer)
    template = "$A </s>" if "t5" in kind else "<s> $A </s>"
    pieces.post_processor = processors.TemplateProcessing(template, None, [("</s>", 1), ("<s>", 3)])
    tokens = dict(zip(("pad_token", "eos_token", "unk_token", "bos_token"), special, strict=True))
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **tokens).save_pretrained(
        folder.name
    )
    t5 = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    halves = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sizes = {
        "t5": t5 | {"decoder_start_token_id": 0, "feed_forward_proj": "gated-gelu"},
        "longt5": t5 | {"decoder_start_token_id": 0, "local_radius": 4},
        "bart": {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in halves.items()}
        | {"d_model": 32, "decoder_start_token_id": 1, "init_std": 0.3},
        "bert": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        | {"intermediate_size": 64},
    }[kind]
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=pieces.get_vocab_size() + 3, pad_token_id=0, eos_token_id=1, **sizes
    )
    maker = transformers.AutoModel if kind == "bert" else transformers.AutoModelForSeq2SeqLM
    with torch.random.fork_rng():
        torch.manual_seed(0)
        maker.from_config(config).save_pretrained(folder.name)
    return folder


def settings(transcripts, kind="bart"):
    return (
        f"data.transcripts={transcripts}",
        f"captioner.model={model(kind).name}",
        f"sources.speech.model={model('bert').name}",
        "captioner.rank=8",
    )


def run(files, transcripts, folder, *overrides):
    return runs.run(files, folder, *settings(transcripts), *overrides)

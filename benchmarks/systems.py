"""What each table of docs/results.md compares. A table's first system is its point of reference."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class System:
    """`name` is its runs' folder. With `decoding`, those runs are decoded another way.

    `hears` gives the runs what is said in each clip, and `withheld` keeps it from their prediction.
    """

    title: str
    name: str
    settings: str = ""
    decoding: str = ""
    seeds: int = 1
    hears: bool = False
    withheld: bool = False

    def decoded(self, title: str, decoding: str) -> System:
        """Every seed of this system decoded another way, so that nothing else differs."""
        return replace(self, title=title, decoding=decoding)


@dataclass(frozen=True)
class Table:
    """`experiment` comes before each system's settings. Files are in the folder `data`."""

    experiment: str
    data: str
    features: str
    protocol: str
    metrics: tuple[str, ...]
    systems: tuple[System, ...]
    differences: bool = False


def _uca(*systems: System, differences: bool = False) -> Table:
    metrics = "meteor", "cider", "soda_c", "f1"
    return Table("uca_dense", "uca", "i3d_pca256.h5", "anet2018", metrics, systems, differences)


DEFAULT = System("Default", "default", seeds=3)
BLIND = System("Blind", "blind", "blind=true", seeds=3)
TEXT_ONLY = System("Text only", "text", "experiment=youcook2_text_only", seeds=3)
SMALL = "captioner=transformer sources=[speech] data.input_dropout=0.3"
BOTH = System("Both", "clips_both", SMALL, hears=True)

TABLES = {
    "margin": _uca(BLIND, DEFAULT, differences=True),
    "baselines": _uca(
        DEFAULT,
        BLIND,
        System("Sliding windows", "windows", "experiment=uca_windows"),
        System("Event queries", "queries", "experiment=uca_queries"),
        System("LSTM with attention", "lstm", "experiment=uca_lstm"),
        System("LSTM over the mean", "lstm_mean", "experiment=uca_lstm captioner.attention=false"),
        System("Nearest neighbours", "neighbours", "experiment=uca_neighbours"),
        System("Joint-space retrieval", "retrieval", "experiment=uca_retrieval"),
        System("Subject, verb, object", "svo", "experiment=uca_svo"),
        DEFAULT.decoded("Default, greedy", "decoding=greedy"),
        System("DistilGPT2, greedy", "language_model", "experiment=uca_language_model"),
    ),
    "ablations": _uca(
        DEFAULT,
        DEFAULT.decoded("Greedy decoding", "decoding=greedy"),
        DEFAULT.decoded("Beam search", "decoding=beam"),
        DEFAULT.decoded("No penalty on repeats", "decoding.repeat_penalty=0"),
        System("Five events in every video", "fixed_count", "proposals.count=5"),
        System("AdamW alone", "adamw", "optimizer.name=adamw"),
        System("No inputs of change", "no_changes", "encoder.changes=false"),
        System("Attention that does not fade", "no_local", "encoder.local=false"),
        System("No scene noise", "no_scene_noise", "encoder.scene_noise=0"),
        System("No channel dropout", "no_channel_dropout", "encoder.channel_dropout=0"),
        System("No cropping", "no_crop", "data.crop=0"),
        System("No jitter", "no_jitter", "data.jitter=0"),
        System("No contrastive loss", "no_contrastive", "captioner.contrastive=0"),
        differences=True,
    ),
    "clips": Table(
        "youcook2_clips",
        "youcook2_clips",
        "clip_b32.h5",
        "clip",
        ("bleu_4", "meteor", "rouge_l", "cider"),
        (
            System("Transformer", "clips"),
            System("Blind", "clips_blind", "blind=true"),
            System("LSTM", "clips_lstm", "captioner=lstm"),
            System("Nearest neighbours", "clips_neighbours", "captioner=neighbours"),
            System("Joint-space retrieval", "clips_retrieval", "captioner=retrieval"),
            System("Subject, verb, object", "clips_svo", "captioner=svo"),
            TEXT_ONLY,
            TEXT_ONLY.decoded("Text only, beam search", "decoding=beam"),
        ),
    ),
}
TABLES["speech"] = replace(
    TABLES["clips"],
    systems=(
        BOTH,
        System("Frames", "clips"),
        System("Speech", "clips_speech", f"{SMALL} data.features=[]", hears=True),
        replace(BOTH, title="Both, with speech withheld", withheld=True),
    ),
)

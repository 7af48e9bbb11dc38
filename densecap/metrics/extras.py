"""The metrics that are given only on request, and what they need loaded."""

from densecap.annotations.readers import parse_annotations
from densecap.annotations.untimed import parse_untimed
from densecap.errors import InputError, located
from densecap.files import PathLike
from densecap.metrics.corpus import Similarity
from densecap.metrics.inputs import References, Source, Task, document_of, name_of, short_hash
from densecap.metrics.protocols import Protocol, sentences_of
from densecap.metrics.semantic import BertScore, ClipScore


class Extras:
    """`bertscore` is True for the library's model, or a model's name or folder, with `:LAYER` if
    the library does not know it. `clipscore` is a file of CLIP features. `training` annotations
    turn on `diversity`, and add the share of captions that they do not contain.
    """

    def __init__(
        self,
        protocol: Protocol,
        *,
        average_recall: bool = False,
        bertscore: bool | str = False,
        clipscore: PathLike | None = None,
        diversity: bool = False,
        training: Source | None = None,
        device: str | None = None,
    ) -> None:
        if average_recall and protocol.unit != "event":
            raise InputError(
                f"the {protocol.name} protocol ignores times: leave out average recall"
            )
        if clipscore is not None and protocol.unit == "paragraph":
            raise InputError("CLIP reads 75 tokens, too few for a paragraph: leave out CLIPScore")
        self.average_recall = average_recall
        self.diversity = diversity or training is not None
        self.training_sentences = None if training is None else _sentences(training, protocol)
        self.clipscore = None if clipscore is None else ClipScore(clipscore, device)
        self.bertscore = BertScore(bertscore, protocol.english, device) if bertscore else None

    def similarities(self, task: Task, references: References) -> dict[str, Similarity]:
        similarities: dict[str, Similarity] = {}
        if self.bertscore:
            similarities["bertscore"] = self.bertscore
        if self.clipscore:
            similarities["clipscore"] = self.clipscore.for_task(task, references)
        return similarities

    def signature(self) -> dict[str, str]:
        fields = {}
        if self.bertscore:
            fields["bertscore"] = self.bertscore.name
        if self.clipscore:
            fields["clipscore"] = self.clipscore.extractor
        if self.training_sentences is not None:
            fields["training"] = short_hash(sorted(self.training_sentences))
        return fields


def _sentences(source: Source, protocol: Protocol) -> frozenset[str]:
    with located(name_of(source, "training annotations")):
        document = document_of(source)
        videos = parse_untimed(document, "training") or parse_annotations(document, "training")
    return frozenset(map(protocol.prepare, sentences_of(videos)))

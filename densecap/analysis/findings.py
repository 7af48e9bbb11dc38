"""Why a score is low, in a few sentences."""

from collections.abc import Iterator

from densecap.analysis import tables
from densecap.analysis.matching import FOUND, NEAR
from densecap.analysis.oracles import AS_PREDICTED, TRUE_SENTENCES, TRUE_TIMES
from densecap.analysis.systems import Analysis


def findings(analysis: Analysis) -> dict[str, str]:
    """A topic -> what the tables show about it."""
    return dict(_findings(analysis))


def _findings(analysis: Analysis) -> Iterator[tuple[str, str]]:
    if analysis.localised and analysis.captioned:
        yield from _losses(analysis)
    if analysis.localised:
        share = tables.outcomes(analysis).percent
        true, predicted = share["True events"], share["Predictions"]
        yield (
            "Events",
            f"{true['found']:.0f}% of the true events are found (tIoU over {FOUND}) and "
            f"{true['missed']:.0f}% are missed ({NEAR} or less). {predicted['duplicate']:.0f}% of "
            f"the predictions duplicate another, and {predicted['spurious']:.0f}% match nothing.",
        )
        found = tables.by_length(analysis)["found (%)"]
        if found.max() > found.min():
            yield (
                "Length",
                f"Events of {found.idxmin()} s are found least often ({found.min():.0f}%), and "
                f"those of {found.idxmax()} s most often ({found.max():.0f}%).",
            )
        counts = tables.videos(analysis).mean()
        yield (
            "Count",
            f"A video gets {counts['predicted']:.1f} predictions on average, and has "
            f"{counts['true events']:.1f} true events.",
        )
    if analysis.captioned:
        repeated = tables.repeated_captions(analysis)
        text = f"{repeated.attrs['distinct']:.0f}% of the captions are distinct."
        if len(repeated):
            text += f" The commonest makes up {repeated.percent.iloc[0]:.1f}% of them all."
        yield "Variety", text


def _losses(analysis: Analysis) -> Iterator[tuple[str, str]]:
    score, videos = analysis.oracles["METEOR"], analysis.oracles.attrs["videos"]
    if not videos:
        return
    part = f", on {videos:,} of the videos" if videos < len(analysis.task.videos) else ""
    now = score[AS_PREDICTED]
    for topic, case, change in (
        ("Localisation", TRUE_TIMES, "The same sentences at the true times"),
        ("Wording", TRUE_SENTENCES, "The true sentences at the predicted times"),
    ):
        yield topic, f"{change} would take METEOR from {now:.1f} to {score[case]:.1f}{part}."

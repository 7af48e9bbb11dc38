"""Why a score is low, in a few sentences."""

from collections.abc import Iterator

from densecap.analysis import tables
from densecap.analysis.matching import FOUND, NEAR
from densecap.analysis.oracles import (
    AS_PREDICTED,
    SECOND_FILE,
    TRUE_SENTENCES,
    TRUE_TIMES,
    annotator_scores,
)
from densecap.analysis.systems import Analysis


def findings(analysis: Analysis) -> dict[str, str]:
    """A topic -> what the tables show about it."""
    return dict(_findings(analysis))


def _findings(analysis: Analysis) -> Iterator[tuple[str, str]]:
    if analysis.localised and analysis.captioned:
        yield from _losses(analysis)
        yield from _second_annotator(analysis)
    if analysis.finds_events:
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
    now, part = score[AS_PREDICTED], _part(analysis, videos)
    times, words = (
        f"would take METEOR from {now:.1f} to {score[case]:.1f}{part}."
        for case in (TRUE_TIMES, TRUE_SENTENCES)
    )
    if analysis.finds_events:
        yield "Localisation", f"The same sentences at the true times {times}"
    yield (
        "Wording",
        f"The references' own sentences at the same times {words} On real data that ceiling "
        "cannot be reached, even by a person, since two people word one event differently. A "
        "large gap is normal there, and does not show that the wording is at fault.",
    )


def _second_annotator(analysis: Analysis) -> Iterator[tuple[str, str]]:
    if len(analysis.task.references) < 2:
        return
    table = annotator_scores(analysis.task, analysis.protocol)
    if videos := table.attrs["videos"]:
        ours, theirs = table.loc[AS_PREDICTED], table.loc[SECOND_FILE]
        yield (
            "Within reach",
            f"Against the first reference file alone, the second gets METEOR {theirs.METEOR:.1f} "
            f"and SODA_c {theirs.SODA_c:.1f}, and this system {ours.METEOR:.1f} and "
            f"{ours.SODA_c:.1f}{_part(analysis, videos)}.",
        )


def _part(analysis: Analysis, videos: int) -> str:
    return f", on {videos:,} of the videos" if videos < len(analysis.task.videos) else ""

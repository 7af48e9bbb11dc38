"""The names that released docs and notebooks show. Users' programs depend on them."""

from pkgutil import resolve_name

import pytest

NAMES = {
    "densecap": "DenseCaptioner.load DenseCaptioner.caption DenseCaptioner.predict "
    "DenseCaptioner.extractors DenseCaptioner.caption_tracks Evaluator.score Event InputError "
    "evaluate train load_extractor",
    "densecap.cli": "main",
    "densecap.data.demo": "demo_files",
    "densecap.data.batch": "Batch Captions Layout Spans",
    "densecap.extract.loading": "extractor_for",
    "densecap.subtitles": "render",
    "densecap.metrics.meteor": "sentence_scores",
    "densecap.metrics.temporal": "tiou_matrix",
    "densecap.models": "register Proposals Proposed Captioner SequenceCaptioner",
    "densecap.models.parts": "Sizes.vocabulary Encoded Captioner.prepare",
    "densecap.models.captioners.lstm": "LstmCaptioner",
    "densecap.models.spans": "tiou",
    "densecap.analysis.attention": "where_it_looked looks_table plot_looks plot_words",
    "densecap.analysis.compare": "compare",
    "densecap.analysis.compare_tables": "format_comparison",
    "densecap.analysis.dataset": "read_dataset summary common_words plot_distributions "
    "plot_positions plot_video",
    "densecap.analysis.examples": "example_run example_video",
    "densecap.analysis.findings": "findings",
    "densecap.analysis.plots": "curves thresholds oracles by_length by_count timeline",
    "densecap.analysis.report": "write_report",
    "densecap.analysis.runs": "read_run find_runs wandb_runs",
    "densecap.analysis.systems": "analyse analyse_together",
    "densecap.analysis.tables": "scores by_threshold by_length by_count outcomes "
    "repeated_captions videos events leaderboard",
}


@pytest.mark.parametrize("module", NAMES)
def test_it_is_still_there(module):
    for name in NAMES[module].split():
        assert resolve_name(f"{module}:{name}") is not None

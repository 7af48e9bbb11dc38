"""Times in another unit than seconds, and given events that do not fit their videos."""

import json
import random
from dataclasses import replace

import pytest

from densecap.annotations import timing
from densecap.annotations.predictions import read_predictions
from densecap.annotations.readers import read_annotations
from densecap.annotations.repair import repair
from densecap.annotations.units import parse_unit
from densecap.errors import InputError
from densecap.events import Event, Video

WRITTEN = {
    "ms": lambda time, _: 1000 * time,
    "frames:30": lambda time, _: round(30 * time),
    "frames:5": lambda time, _: 5 * time,
    "minutes": lambda time, _: time / 60,
    "days": lambda time, _: time / 86_400,
    "fraction": lambda time, duration: time / duration,
    "percent": lambda time, duration: min(100, 100 * time / duration),
    "bins:100": lambda time, duration: min(99, int(100 * time / duration)),
}


def annotations(count=60):
    """Videos of 15 to 300 s, each cut into three events."""
    rng, videos = random.Random(0), {}
    for number in range(count):
        duration = round(15 * 20 ** rng.random(), 2)
        cuts = [0, rng.uniform(0.2, 0.4) * duration, rng.uniform(0.5, 0.8) * duration, duration]
        events = tuple(Event(cuts[n], cuts[n + 1], "x") for n in range(3))
        videos[f"v{number}"] = Video(duration, events)
    return videos


TRUTH = annotations()


def mediocre(videos=TRUTH):
    return {
        name: [Event(v.duration * start, v.duration * (start + 0.5)) for start in (0, 0.2, 0.5)]
        for name, v in videos.items()
    }


def written(events, unit, duration):
    write = WRITTEN[unit]
    return [replace(e, start=write(e.start, duration), end=write(e.end, duration)) for e in events]


def predictions_in(unit, videos=TRUTH):
    rng = random.Random(1)
    varied = {
        name: [replace(event, start=event.start + rng.random()) for event in events]
        for name, events in mediocre(videos).items()
    }
    return varied, {name: written(varied[name], unit, videos[name].duration) for name in videos}


def references_in(unit, duration=lambda seconds: seconds):
    return {
        name: Video(duration(v.duration), tuple(written(v.events, unit, v.duration)))
        for name, v in TRUTH.items()
    }


def times(videos):
    lists = (getattr(video, "events", video) for video in videos.values())
    return [time for events in lists for event in events for time in (event.start, event.end)]


@pytest.mark.parametrize("unit", WRITTEN)
def test_the_predictions_unit_is_named_and_its_option_converts_them(unit):
    seconds, given = predictions_in(unit)
    with pytest.raises(InputError, match=f"p.json: the predictions' .* add --time-unit {unit}\\b"):
        timing.predictions_in_seconds(given, [TRUTH], names=("p.json", ["r.json"]))
    converted, warnings = timing.predictions_in_seconds(given, [TRUTH], unit)
    slack = {"bins:100": 3, "frames:30": 0.02}.get(unit, 1e-6)
    assert times(converted) == pytest.approx(times(seconds), abs=slack)
    assert warnings == []
    assert timing.predictions_in_seconds(given, [TRUTH], "s")[0] == given


@pytest.mark.parametrize("unit", WRITTEN)
def test_the_references_unit_is_named_from_their_own_durations(unit):
    given = references_in(unit)
    with pytest.raises(InputError, match=f"add --reference-time-unit {unit}\\b"):
        timing.references_in_seconds(given, None)
    converted = timing.references_in_seconds(given, unit)
    slack = {"bins:100": 3, "frames:30": 0.02}.get(unit, 1e-6)
    assert times(converted) == pytest.approx(times(TRUTH), abs=slack)
    assert [v.duration for v in converted.values()] == [v.duration for v in TRUTH.values()]


@pytest.mark.parametrize("unit", ["ms", "frames:30", "days"])
@pytest.mark.parametrize("durations", ["none", "in that unit"])
def test_references_are_blamed_when_no_duration_shows_it(unit, durations):
    given = references_in(unit, lambda d: None if durations == "none" else WRITTEN[unit](d, d))
    assert timing.references_in_seconds(given, None) == given
    with pytest.raises(InputError, match=f"r.json: the references' .*--reference-time-unit {unit}"):
        timing.predictions_in_seconds(mediocre(), [given], names=("p.json", ["r.json"]))
    converted = timing.references_in_seconds(given, unit)
    assert times(converted) == pytest.approx(times(TRUTH), abs=0.02)
    if durations != "none":
        assert converted["v0"].duration == pytest.approx(TRUTH["v0"].duration, abs=0.02)


@pytest.mark.parametrize("unit", WRITTEN)
def test_one_video_is_enough_when_the_events_then_match(unit):
    truth = {"a": Video(40, (Event(0, 12), Event(15, 30), Event(30, 40)))}
    with pytest.raises(InputError, match=f"add --time-unit {unit}\\b"):
        timing.predictions_in_seconds({"a": written(truth["a"].events, unit, 40)}, [truth])


def test_a_wrongly_stated_unit_is_corrected():
    seconds, given = predictions_in("frames:30")
    with pytest.raises(InputError, match=r"not frames:5 .*add --time-unit frames:30"):
        timing.predictions_in_seconds(given, [TRUTH], "frames:5")
    with pytest.raises(InputError, match="drop --time-unit"):
        timing.predictions_in_seconds(seconds, [TRUTH], "frames:60")
    with pytest.raises(InputError, match="drop --time-unit"):
        timing.predictions_in_seconds(seconds, [TRUTH], "ms")


def random_events(rng, latest):
    return [Event(*sorted((rng.uniform(0, latest), rng.uniform(0, latest)))) for _ in range(4)]


POOR_MODELS = {
    "random": random_events,
    "overshooting": lambda rng, duration: random_events(rng, 1.5 * duration),
    "blind to the duration": lambda rng, _: random_events(rng, 300),
    "seeing the first 100 s": lambda rng, duration: random_events(rng, min(duration, 100)),
    "stuck in the first seconds": lambda rng, _: random_events(rng, 2),
    "stuck in the first twentieth": lambda rng, duration: random_events(rng, duration / 20),
    "always the first second": lambda *_: [Event(0, 1)],
    "always the same grid": lambda *_: [Event(n, n + 10) for n in range(0, 100, 10)],
    "of zero length": lambda *_: [Event(0, 0)],
    "silent": lambda *_: [],
}


@pytest.mark.parametrize("model", POOR_MODELS)
@pytest.mark.parametrize("durations", [True, False])
def test_a_poor_model_is_scored_as_it_is(model, durations):
    rng = random.Random(0)
    given = {name: POOR_MODELS[model](rng, video.duration) for name, video in TRUTH.items()}
    truth = {n: v if durations else replace(v, duration=None) for n, v in TRUTH.items()}
    assert timing.predictions_in_seconds(given, [truth])[0] == given


def test_a_share_of_predictions_past_the_end_is_pointed_out():
    seconds, given = predictions_in("ms")
    _, (warning,) = timing.predictions_in_seconds(seconds | dict(list(given.items())[:12]), [TRUTH])
    assert "In 20% of the videos the predictions run far past the end" in warning


@pytest.mark.parametrize("latest", [3, 60, 100])
def test_short_events_early_in_long_videos_are_not_taken_for_another_unit(latest):
    rng = random.Random(0)
    videos = {
        name: Video(600 + 10 * video.duration, tuple(random_events(rng, latest)))
        for name, video in TRUTH.items()
    }
    assert timing.references_in_seconds(videos, None) == videos
    given = mediocre(videos)
    assert timing.predictions_in_seconds(given, [videos])[0] == given


def test_units_that_cannot_be_used():
    for text in ("sec", "frames", "frames:0", "bins:-1", "frames:nan", "ms:2"):
        with pytest.raises(InputError, match="frames:FPS"):
            parse_unit(text)
    with pytest.raises(InputError, match=r"video a: fractions .* add 'duration'"):
        timing.predictions_in_seconds({"a": [Event(0, 1)]}, [{"a": Video(None)}], "fraction")


def test_training_does_not_drop_more_than_a_small_share():
    def with_late(count):
        late = {f"late{n}": Video(10, (Event(20, 30, "x"),)) for n in range(count)}
        return TRUTH | late

    assert repair(with_late(15))[1]["events outside the video dropped"] == 15
    with pytest.raises(InputError, match=r"30 of its 210 events .* outside the video \(late0"):
        repair(with_late(30))


@pytest.mark.parametrize("span", [(9, 4), (400, 410), (-9, -4)])
def test_impossible_given_events_are_refused_or_counted(span, caplog):
    with pytest.raises(InputError, match=rf"e.json: 1 of 2 events .*\(v0 \[{span[0]}, {span[1]}\]"):
        timing.given_events({"v0": [Event(0, 5), Event(*span)]}, TRUTH, "e.json")
    many = mediocre() | {"v0": [Event(*span)]}
    assert timing.given_events(many, TRUTH) == many
    assert "1 of 178 events are reversed or outside the video" in caplog.text


def test_given_events_are_matched_with_the_videos(caplog):
    given = timing.given_events({"v0.mp4": [Event(0, 5)], "other": [Event(0, 5)]}, TRUTH)
    assert given == {"v0": [Event(0, 5)]}
    assert (
        "1 of its 2 videos are not among those to predict, and are left out: other" in caplog.text
    )
    assert "59 of 60 videos have no event: v1" in caplog.text
    with pytest.raises(InputError, match="for none of the videos"):
        timing.given_events({"other": [Event(0, 5)]}, TRUTH)
    with pytest.raises(InputError, match="milliseconds"):
        timing.given_events(predictions_in("ms")[1], TRUTH)


@pytest.mark.parametrize(
    "name",
    [
        *("activitynet/train", "activitynet/val_1", "activitynet/val_2", "uca/train", "uca/val"),
        *("youcook2/yc2_train", "youcook2/yc2_val", "youcook2_speech/train"),
    ],
)
def test_public_annotations_pass(real_data, name):
    videos = read_annotations(real_data / f"{name}.json")
    events = {key: list(video.events) for key, video in videos.items()}
    assert timing.given_events(events, videos) == events
    assert timing.predictions_in_seconds(events, [videos]) == (events, [])
    assert len(repair(videos)[0]) > 0.99 * len(videos)


def test_the_official_cases_pass(real_data):
    cases = json.loads((real_data / "scores/official_scores.json").read_text())
    timed = [case for case in cases if "para" not in case["references"][0]]
    for predictions, *references in {(c["predictions"], *c["references"]) for c in timed}:
        sets = [read_annotations(real_data / path) for path in references]
        assert [timing.references_in_seconds(videos, None) for videos in sets] == sets
        given = read_predictions(real_data / predictions)
        assert timing.predictions_in_seconds(given, sets)[0] == given

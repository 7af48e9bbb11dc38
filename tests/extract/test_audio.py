"""Sound from files, and the windows of it that hold speech."""

import numpy as np
import pytest
from generated_video import write_video
from hypothesis import given
from hypothesis import strategies as st
from spoken_video import needs_espeak, soundtrack, write_sound

from densecap.errors import InputError
from densecap.extract.audio import RATE, AudioFile
from densecap.extract.voice import FRAME, Sound, VoiceDetector, windows

PICTURES = np.zeros((6, 32, 32, 3), np.uint8)


def tone(seconds):
    return 0.5 * np.sin(np.arange(seconds * RATE) * 0.2, dtype=np.float32)


def loud_seconds(path):
    blocks = AudioFile(path).blocks(RATE)
    return [second for second, block in enumerate(blocks) if np.median(abs(block)) > 0.1]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "mp3")],
)
def test_sound_comes_at_its_time(name, codec, tmp_path):
    samples = np.concatenate([0 * tone(2), tone(1), 0 * tone(1)])
    assert loud_seconds(write_sound(tmp_path / name, samples, codec=codec)) == [2]


def test_a_track_that_starts_late_or_has_holes_keeps_the_pictures_clock(tmp_path):
    path = write_sound(tmp_path / "a.mkv", tone(3), PICTURES, codec="pcm_f32le", starts=[1, 2, 5])
    assert loud_seconds(path) == [1, 2, 5]


def test_blocks_have_the_size_asked_for(tmp_path):
    path = write_sound(tmp_path / "a.wav", tone(3), codec="pcm_f32le")
    blocks = list(AudioFile(path).blocks(7000))
    assert [len(block) for block in blocks] == [7000] * 6 + [6000]
    assert np.array_equal(np.concatenate(blocks), tone(3))


def test_no_sound_track_is_no_error(tmp_path):
    assert list(AudioFile(write_video(tmp_path / "a.mp4", PICTURES, 2)).blocks(RATE)) == []


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = write_sound(tmp_path / "a.mka", tone(20), codec="pcm_f32le")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mka: damaged.*of 20\.0 s"):
        loud_seconds(path)


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(40, 2500)), min_size=1, max_size=5))
def test_windows_hold_all_speech_once_and_last_at_most_30_seconds(runs):
    voice = np.concatenate([np.repeat([0.0, 1.0], run) for run in runs])
    sound = Sound(0, np.zeros((len(voice), 2), np.float32), voice)
    heard = np.zeros(len(voice))
    for window in windows(sound[first : first + 700] for first in range(0, len(voice), 700)):
        assert window.end - window.start <= 30
        heard[window.first : window.first + len(window)] += 1
    assert heard.max() == 1
    assert (heard < voice).sum() <= 3 * len(runs)  # a tenth of a second alone is no speech


def test_a_long_speech_is_cut_in_a_pause():
    voice = np.ones(1500)
    voice[700:712] = 0
    first, _ = windows([Sound(0, np.zeros((1500, 2), np.float32), voice)])
    assert 700 < len(first) < 712


@needs_espeak
def test_voice_is_found_whatever_the_size_of_the_blocks():
    samples, detector = soundtrack({4: "Now we cut the wood with a saw."}, 10), VoiceDetector()
    (whole,) = detector.listen([samples])
    parts = detector.listen(np.split(samples, [100 * FRAME, 150 * FRAME]))
    assert np.allclose(np.concatenate([part.voice for part in parts]), whole.voice, atol=1e-4)
    (window,) = windows([whole])
    assert 3.6 < window.start < 4.1
    assert 6 < window.end < 7.5

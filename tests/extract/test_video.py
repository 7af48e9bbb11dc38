import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from extraction_helpers import blocks, number_of, numbered_frames
from generated_video import write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from densecap.errors import InputError
from densecap.extract.extractor import Sampling
from densecap.extract.pictures import Framing
from densecap.extract.video import VideoFile

B_FRAMES = "keyint=23:bframes=3:b-adapt=0:scenecut=0"
ENCODINGS = {
    "closed.mp4": ("libx264", {"x264-params": B_FRAMES}),
    "open.mp4": ("libx264", {"x264-params": f"{B_FRAMES}:open-gop=1"}),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=23:intra-refresh=1:bframes=0:scenecut=0"}),
    "hevc.mov": ("libx265", {"x265-params": f"{B_FRAMES}:log-level=none", "preset": "ultrafast"}),
    "h264.mkv": ("libx264", {"x264-params": B_FRAMES}),
    "vp9.webm": ("libvpx-vp9", {"g": "23", "deadline": "realtime"}),
    "h264.avi": ("libx264", {"x264-params": B_FRAMES}),
    "mpeg4.avi": ("mpeg4", {"bf": "2"}),
    "h264.ts": ("libx264", {"x264-params": B_FRAMES}),
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "raw.h264": ("libx264", {"x264-params": B_FRAMES}),
}


@pytest.fixture(scope="module", params=ENCODINGS)
def encoded(request, tmp_path_factory):
    """Six seconds at 25 frames a second."""
    codec, options = ENCODINGS[request.param]
    path = tmp_path_factory.mktemp("video") / request.param
    return VideoFile(write_video(path, numbered_frames(150), 25, codec=codec, options=options))


def shown(video, times, threads=1):
    return [number_of(frame) for frame in video.frames(np.array(times), threads)]


def remux(source, target, shift=0.0, **options):
    with av.open(str(source)) as reader, av.open(str(target), "w", options=options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in (packet for packet in reader.demux() if packet.size):
            packet.pts += round(shift / packet.time_base)
            if packet.dts is not None:
                packet.dts += round(shift / packet.time_base)
            packet.stream = stream
            writer.mux(packet)
    return target


def test_duration(encoded):
    assert encoded.duration == pytest.approx(6, abs=0.001)


@given(
    numbers=st.lists(st.integers(0, 149), min_size=1, max_size=8), threads=st.sampled_from([1, 3])
)
def test_any_frames_of_any_encoding(encoded, numbers, threads):
    numbers.sort()
    assert shown(encoded, (np.array(numbers) + 0.5) / 25, threads) == numbers


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["closed.mp4", "open.mp4", "hevc.mov", "vp9.webm"])
def test_common_encodings_are_not_decoded_whole(tmp_path, monkeypatch, name, threads):
    codec, options = ENCODINGS[name]
    path = write_video(tmp_path / name, numbered_frames(150), 25, codec=codec, options=options)
    monkeypatch.delattr(VideoFile, "_decode_all")
    for first in range(7):
        numbers = list(range(first, 150, 7))
        assert shown(VideoFile(path), (np.array(numbers) + 0.5) / 25, threads) == numbers


@pytest.mark.parametrize("name", ["phone.mp4", "phone.mkv", "phone.ts"])
def test_variable_frame_rate_is_sampled_by_time(tmp_path, name):
    times = [*np.arange(60) / 30, *range(2, 10)]
    video = VideoFile(write_video(tmp_path / name, numbered_frames(68), 30, times=times))
    assert shown(video, [0.51, 1.51, 2.5, 3.0, 8.9]) == [15, 45, 60, 61, 66]
    assert 9 < video.duration <= 10


def test_frames_hidden_by_a_trim_are_not_used(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", numbered_frames(100), 25)
    video = VideoFile(remux(whole, tmp_path / "trimmed.mp4", shift=-1))
    assert video.duration == pytest.approx(3)
    assert shown(video, [0, 1.02]) == [25, 50]


def test_recording_that_starts_between_keyframes(tmp_path):
    options = {"x264-params": "keyint=25:bframes=0:scenecut=0"}
    whole = write_video(tmp_path / "whole.ts", numbered_frames(100), 25, options=options)
    packets = whole.read_bytes()
    (tmp_path / "late.ts").write_bytes(packets[188 * (len(packets) // 188 // 3) :])
    video = VideoFile(tmp_path / "late.ts")
    assert shown(video, [0, video.duration - 0.02]) == [50, 99]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotated_video_is_turned_upright(tmp_path, turns):
    upright = blocks(1)
    stored = np.ascontiguousarray(np.rot90(upright, -turns, axes=(1, 2)))
    video = VideoFile(write_video(tmp_path / "phone.mp4", stored, 5, rotation=90 * turns))
    [picture] = Framing(48, None, "bilinear").apply(video.frames(np.zeros(1)), 1)
    assert np.abs(picture.astype(int) - upright[0]).mean() < 5


def test_wide_pixels_are_made_square(tmp_path):
    options = {"x264-params": "sar=2/1"}
    video = VideoFile(write_video(tmp_path / "dvd.mp4", blocks(1), 5, options=options))
    [picture] = Framing(48, None, "bilinear").apply(video.frames(np.zeros(1)), video.pixel_aspect)
    assert picture.shape == (48, 128, 3)


@given(height=st.integers(20, 200), width=st.integers(20, 200))
def test_framing_equals_torchvision(height, width):
    pixels = np.random.default_rng(0).integers(
        64, 192, (height, width, 3), np.uint8
    )  # never clipped
    resized = transforms.Resize(40, Image.Resampling.BICUBIC)(Image.fromarray(pixels))
    expected = np.asarray(transforms.CenterCrop(36)(resized))
    [picture] = Framing(40, (36, 36), "bicubic").apply([av.VideoFrame.from_ndarray(pixels)], 1)
    assert np.abs(picture.astype(int) - expected).max() <= 2


@given(
    duration=st.floats(0.001, 500),
    fps=st.sampled_from([0.2, 1, 25, float(Fraction(30000, 1001))]),
    shape=st.sampled_from([(1, 0), (24, 0), (64, 0), (64, 1)]),
)
def test_samples_lie_inside_the_video_and_cover_it(duration, fps, shape):
    sampling = Sampling(fps, *shape)
    times = sampling.times(duration)
    assert times.shape[0] >= 1 and times.shape[1] == sum(shape)
    assert times.min() > 0 and times.max() <= duration + 1e-9
    assert (np.diff(times.ravel()) >= 0).all()
    assert duration - times.max() <= sampling.step + 1 / fps + 1e-9


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_half_a_download_is_refused(tmp_path, name):
    whole = write_video(tmp_path / "whole.mp4", blocks(100), 10)
    options = {"movflags": "faststart"} if name.endswith("mp4") else {}
    path = remux(whole, tmp_path / name, **options)
    assert VideoFile(path).duration == pytest.approx(10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: damaged.*of 10.0 s"):
        VideoFile(path)


def test_damage_in_the_middle_is_refused(tmp_path):
    path = write_video(tmp_path / "holed.mp4", blocks(100), 10)
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"holed\.mp4: damaged"):
        list(VideoFile(path).frames(np.arange(100) / 10))


@pytest.mark.parametrize("content", [b"", b"<html>404 Not Found</html>", bytes(5000)])
def test_what_is_not_a_video_is_refused(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4: damaged, or not a video"):
        VideoFile(tmp_path / "a.mp4")


def test_sound_alone_and_missing_files_are_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    with pytest.raises(InputError, match="no picture"):
        VideoFile(tmp_path / "a.wav")
    with pytest.raises(InputError, match=r"b\.mp4: No such file"):
        VideoFile(tmp_path / "b.mp4")


def test_name_with_a_colon_is_a_file_not_a_protocol(tmp_path, monkeypatch):
    write_video(tmp_path / "concat:take 1.mp4", numbered_frames(5), 5)
    monkeypatch.chdir(tmp_path)
    assert shown(VideoFile("concat:take 1.mp4"), [0.5]) == [2]


def test_a_title_that_is_not_utf8_does_not_matter(tmp_path):
    path = tmp_path / "old.mp4"
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "cafXs"
        stream = container.add_stream("mpeg4", rate=1, width=32, height=32)
        container.mux(stream.encode(av.VideoFrame(32, 32, "yuv420p")) + stream.encode())
    assert b"cafXs" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafXs", "cafés".encode("latin-1")))
    assert len(list(VideoFile(path).frames(np.zeros(1)))) == 1

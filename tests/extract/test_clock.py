"""Recordings that were joined, pictures that stand still, and images that are no videos."""

import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from extraction_helpers import number_of, numbered_frames
from generated_video import write_video
from PIL import Image

from densecap import InputError
from densecap.cli import main
from densecap.extract.collection import find_videos
from densecap.extract.video import VideoFile

NO_CUTS = {"x264-params": "bframes=0:scenecut=0"}


def shown(video, times):
    return [number_of(frame) for frame in video.frames(np.array(times), 1)]


def joined(folder, name, starts, **encoding):
    """Recordings of three seconds whose clocks begin at `starts`, with their bytes joined."""
    frames, parts = numbered_frames(30 * len(starts)), []
    for start, part in zip(starts, np.split(frames, len(starts)), strict=True):
        times = start + np.arange(30) / 10
        parts.append(write_video(folder / name, part, 10, times=times, **encoding).read_bytes())
    (folder / name).write_bytes(b"".join(parts))
    return folder / name


def with_sound(path, times, heard):
    """Frames at `times`, and silence in each of the seconds `heard`."""
    with av.open(str(path), "w") as container:
        picture = container.add_stream("libx264", rate=10, width=32, height=32)
        sound = container.add_stream("mp2", rate=32000, layout="mono")
        for time in sorted({*times, *heard}):
            if time in times:
                frame = av.VideoFrame(32, 32, "yuv420p")
                frame.pts, frame.time_base = round(time * 10), Fraction(1, 10)
                container.mux(picture.encode(frame))
            if time in heard:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 1152), np.int16), layout="mono")
                silence.sample_rate, silence.pts = 32000, round(time * 32000)
                container.mux(sound.encode(silence))
        container.mux(picture.encode() + sound.encode())
    return path


@pytest.mark.parametrize(
    "starts", [(1, 1), (1, 1000), (1000, 1), (30, 5, 500), (1, 2.5), (1, 4)], ids=str
)
def test_joined_transport_streams_follow_one_another(tmp_path, starts):
    video = VideoFile(joined(tmp_path, "joined.ts", starts))
    assert video.duration == pytest.approx(3 * len(starts), abs=0.01)
    numbers = list(range(0, 30 * len(starts), 7))
    assert shown(video, (np.array(numbers) + 0.5) / 10) == numbers


def test_joined_program_streams_follow_one_another(tmp_path):
    path = tmp_path / "joined.mpg"
    halves = np.split(numbered_frames(100), 2)
    parts = [write_video(path, half, 25, codec="mpeg2video").read_bytes() for half in halves]
    path.write_bytes(b"".join(parts))
    assert VideoFile(path).duration == pytest.approx(4, abs=0.1)
    assert shown(VideoFile(path), [1.02, 3.02]) == [25, 75]


@pytest.mark.parametrize("name", ["joined.mkv", "joined.flv"])
def test_a_reset_in_another_container_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="recordings are joined"):
        VideoFile(joined(tmp_path, name, (1, 1)))


def test_padding_after_a_recording_is_no_second_recording(tmp_path):
    path = joined(tmp_path, "padded.ts", [1])
    path.write_bytes(path.read_bytes() + (b"\x47\x1f\xff\x10" + b"\xff" * 184) * 500)
    assert VideoFile(path).duration == pytest.approx(3)


def test_a_recording_that_goes_on_in_another_stream_is_refused(tmp_path):
    parts = []
    for number in (256, 512):
        options = {"mpegts_start_pid": str(number)}
        with av.open(str(tmp_path / "a.ts"), "w", options=options) as container:
            stream = container.add_stream("libx264", rate=10, width=32, height=32)
            for _ in range(300):
                container.mux(stream.encode(av.VideoFrame(32, 32, "yuv420p")))
            container.mux(stream.encode())
        parts.append((tmp_path / "a.ts").read_bytes())
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match="goes on after its picture"):
        VideoFile(tmp_path / "a.ts")


@pytest.mark.parametrize("name", ["jump.mp4", "jump.mkv", "jump.ts", "jump.flv"])
def test_a_gap_that_dwarfs_the_pictures_is_refused(tmp_path, name):
    times = [*np.arange(30) / 10, *(1000 + np.arange(30) / 10)]
    path = write_video(tmp_path / name, numbered_frames(60), 10, times=times, options=NO_CUTS)
    with pytest.raises(InputError, match=rf"{name}: its timestamps jump by 997 s, at 3 s.*ffmpeg"):
        VideoFile(path)


@pytest.mark.parametrize("name", ["screen.mp4", "screen.mkv", "screen.ts"])
def test_pauses_and_slides_keep_their_times(tmp_path, name):
    times = [*np.arange(30) / 10, *(60 + np.arange(30) / 10)]
    path = write_video(tmp_path / name, numbered_frames(60), 10, times=times, options=NO_CUTS)
    assert shown(VideoFile(path), [30, 60.05]) == [29, 30]
    slides = write_video(tmp_path / name, numbered_frames(5), 10, times=[0, 20, 200, 215, 260])
    assert shown(VideoFile(slides), [10, 100, 210, 250]) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["talk.mkv", "talk.ts"])
def test_a_long_still_is_believed_while_the_sound_goes_on(tmp_path, name):
    times = [*np.arange(30) / 10, *(300 + np.arange(30) / 10)]
    assert VideoFile(with_sound(tmp_path / name, times, range(303))).duration > 300
    with pytest.raises(InputError, match="jump"):
        VideoFile(with_sound(tmp_path / name, times, [0, 1, 300, 301]))


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "garden").mkdir()
    paths = [tmp_path / "garden" / f"img_{number:03}.jpg" for number in range(8, 12)]
    for path in paths:
        Image.new("RGB", (32, 32)).save(path)
    return paths


@pytest.mark.parametrize("ending", ["jpg", "png", "gif", "bmp", "webp", "tiff"])
def test_a_still_image_is_not_a_video(tmp_path, ending):
    Image.new("RGB", (32, 32)).save(path := tmp_path / f"photo.{ending}")
    for name in (path, shutil.copy(path, tmp_path / "photo.mp4")):
        with pytest.raises(InputError, match="a still image"):
            VideoFile(name)


def test_an_animated_image_is_a_video(tmp_path):
    first, *rest = map(Image.fromarray, numbered_frames(4))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=500)
    assert VideoFile(tmp_path / "a.gif").duration == pytest.approx(2)


@pytest.mark.parametrize("command", ["caption --checkpoint c", "features extract --model i3d"])
def test_frames_get_the_command_that_joins_them(frames, tmp_path, command, capsys):
    for sources in (frames, [tmp_path / "garden"], [tmp_path]):
        words = [*command.split(), *map(str, sources), "--output", str(tmp_path / "out")]
        assert main(words) == 1
        [line] = capsys.readouterr().err.splitlines()
        assert f"-start_number 8 -i {tmp_path}/garden/img_%03d.jpg garden.mp4" in line


def test_frames_beside_videos_are_not_left_out_in_silence(frames, tmp_path, caplog):
    (tmp_path / "film.mp4").touch()
    assert list(find_videos([tmp_path])) == ["film"]
    assert "garden: numbered images" in caplog.text

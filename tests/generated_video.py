"""Small video files for tests."""

from fractions import Fraction

import av


def write_video(path, frames, fps, *, times=None, rotation=0, codec="libx264", options=None):
    """Encode uint8 frames of shape (n, height, width, 3), with even sides, and return the path.

    `times` are the seconds at which the frames appear, for a variable rate. A player turns the
    picture anticlockwise by `rotation` degrees.
    """
    rate = Fraction(fps).limit_denominator(1001)
    if options is None and codec == "libx264":
        options = {"crf": "12", "preset": "veryfast"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "yuv420p"
        tick = 1 / rate if times is None else Fraction(1, 1000)
        stream.codec_context.time_base = tick
        if rotation:
            stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = index if times is None else round(times[index] / tick)
            frame.time_base = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path

"""Audio files as bytes, from libsndfile and from FFmpeg, and FFmpeg's reading of them."""

import io
from contextlib import suppress

import av
import numpy as np
import soundfile

RATE = 16000
ID3V2 = b"ID3\4\0\0\0\0\1\0" + bytes(128)
ID3V1 = b"TAG" + b"A title".ljust(125, b" ")


def ape_tag():
    item = (200).to_bytes(4, "little") + bytes(4) + b"Title\0" + b"words" * 40
    numbers = b"".join(n.to_bytes(4, "little") for n in (2000, len(item) + 32, 1))
    header, footer = (b"APETAGEX" + numbers + bytes([0, 0, 0, f]) + bytes(8) for f in (0xA0, 0x80))
    return header + item + footer


def sound(seconds, seed=0, rate=RATE):
    """Noise that is loud, then fades and swells, so that a variable bit rate starts high."""
    frames = round(seconds * rate)
    level = np.maximum(np.cos(np.arange(frames) * 5 / rate), 0) ** 2
    return (np.random.default_rng(seed).integers(-9000, 9000, frames) * level).astype(np.int16)


def written(samples, kind, subtype=None, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=kind)
    return file.getvalue()


def encoded(samples, kind, codec, rate=RATE, bit_rate=None, **options):
    """Without a `bit_rate`, an MP3's is variable."""
    file, layout = io.BytesIO(), "mono" if samples.ndim == 1 else "stereo"
    is_variable = codec == "libmp3lame" and not bit_rate
    settings = {"flags": "+qscale", "global_quality": "236"} if is_variable else {}
    with av.open(file, "w", kind, options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout, options=settings)
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def bare_mp3(samples, **options):
    """With no Xing frame and no tag, as an encoder writes to a pipe."""
    return encoded(samples, "mp3", "libmp3lame", write_xing="0", id3v2_version="0", **options)


def by_ffmpeg(content, **options):
    """The first channel, as floats. As the command does, it passes over what it cannot decode."""
    frames = []
    with av.open(io.BytesIO(content), options=options) as container:
        floats = av.AudioResampler("fltp")
        for packet in container.demux(audio=0):
            with suppress(av.InvalidDataError):
                frames += [f for frame in packet.decode() for f in floats.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])

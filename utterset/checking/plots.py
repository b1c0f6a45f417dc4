"""The page's pictures and clips, as data URIs. No text of a user's is drawn into them."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import soundfile
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from utterset.audio.log_mel import LogMel
from utterset.store.ragged import as_pcm16

_COLOURS = {"train": "#2f6fb2", "dev": "#e08a1e", "test": "#2e9469"}
_FLAGGED, _INK = "#c62f3b", "#5b6472"
_MOST_BINS, _MOST_POINTS = 36, 3000
_MEL_BINS, _MEL_RANGE = 64, 14
"""The range is in natural logarithms of power: about 60 dB."""


def histogram(values: Mapping[str, NDArray[Any]], unit: str) -> str:
    """Each split's share of examples by length."""
    every = np.concatenate(list(values.values()))
    bins = int(np.clip(2 * np.sqrt(len(every)), 8, _MOST_BINS))
    # A few giants would squeeze all the rest into one corner.
    low, high = every.min(), np.quantile(every, 0.995, method="higher")
    tail = f" (the longest has {every.max():,.6g})" if every.max() > high else ""
    figure, axes = _axes(unit + tail, "share of the split")
    if every.dtype.kind == "i":
        step = -(-(int(high) - int(low) + 1) // bins)
        edges = np.arange(int(low), int(high) + step + 1, step) - 0.5
        axes.xaxis.set_major_locator(
            MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    else:
        edges = np.linspace(low, max(high, low + 0.1), bins + 1)
    for split, lengths in values.items():
        shares, colour = np.histogram(lengths, edges)[0] / len(lengths), _COLOURS[split]
        if split == "train":
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.55, label=split)
        else:
            axes.stairs(shares, edges, color=colour, linewidth=1.3, label=split)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return _finished(figure, axes)


def scatter(
    points: Mapping[str, tuple[NDArray[Any], NDArray[Any]]],
    flagged: list[tuple[float, float]],
    units: tuple[str, str],
) -> str:
    figure, axes = _axes(*units)
    size = 22 if sum(len(x) for x, _ in points.values()) < 200 else 6
    for split, (x, y) in points.items():
        step = -(-len(x) // _MOST_POINTS)
        axes.scatter(x[::step], y[::step], size, _COLOURS[split], alpha=0.6, lw=0, label=split)
    if flagged:
        x, y = np.array(flagged).T
        axes.scatter(x, y, 46, facecolors="none", edgecolors=_FLAGGED, label="in a finding")
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    return _finished(figure, axes)


def spectrogram(samples: NDArray[Any], sample_rate: int) -> str:
    """The waveform, above its log-mel features."""
    figure = Figure((5.2, 1.75), dpi=130)
    wave, mel = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    figure.subplots_adjust(0.075, 0.13, 0.985, 0.97, hspace=0.08)
    seconds = max(len(samples), 1) / sample_rate
    starts = np.unique(np.linspace(0, len(samples), 600, endpoint=False).astype(int))
    if len(samples):
        low, high = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
        wave.fill_between(starts / sample_rate, low, high, color=_COLOURS["train"], linewidth=0.4)
    if len(samples) and sample_rate >= 4000:
        features = LogMel(sample_rate, num_mel_bins=_MEL_BINS)(samples)
        # With a least ceiling, silence is drawn dark, and not as its rounding noise.
        top = max(float(features.max()), _MEL_RANGE + 2)
        mel.imshow(
            *(features.T, "magma"),
            vmin=top - _MEL_RANGE,
            vmax=top,
            origin="lower",
            aspect="auto",
            extent=(0, seconds, 0, 1),
        )
        hertz = np.array([f for f in (500, 2000, 6000) if f < sample_rate / 2])
        places = np.log1p(hertz / 700) / np.log1p(sample_rate / 2 / 700)
        mel.set_yticks(places, [f"{f / 1000:g}k" for f in hertz])
    wave.set(ylim=(-1.05, 1.05), xlim=(0, seconds), yticks=(-1, 1))
    wave.tick_params(bottom=False)
    mel.xaxis.set_major_formatter("{x:g} s")
    for axes in (wave, mel):
        axes.spines[:].set_visible(False)
        axes.tick_params(labelsize=7, colors=_INK, length=2)
    return _image(figure, "jpeg", pil_kwargs={"quality": 88})


def clip(samples: NDArray[Any], sample_rate: int) -> str:
    file = io.BytesIO()
    soundfile.write(file, as_pcm16(samples), sample_rate, "PCM_16", format="WAV")
    return _uri("audio/wav", file)


def _axes(x_label: str, y_label: str) -> tuple[Any, Any]:
    figure = Figure((3.7, 2.5), dpi=160, layout="constrained")
    axes = figure.subplots()
    axes.set_xlabel(x_label, fontsize=8.5, color=_INK)
    axes.set_ylabel(y_label, fontsize=8.5, color=_INK)
    axes.tick_params(labelsize=8, colors=_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color("#c4cad3")
    return figure, axes


def _finished(figure: Any, axes: Any) -> str:
    figure.legend(loc="outside upper right", ncols=4, fontsize=7.5, frameon=False, columnspacing=1)
    return _image(figure, "png", metadata={"Software": None})


def _image(figure: Any, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    figure.savefig(file, format=kind, **options)
    return _uri(f"image/{kind}", file)


def _uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"

"""``unmix separate``."""

import dataclasses
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import as_array
from .._separate import separate
from ..io import (
    RECORDINGS,
    Recording,
    check_output,
    check_writable,
    files_for,
    read_recording,
    write_recording,
    write_table,
)
from ._console import Force, Json, Quiet, Threads, finish, require_convergence
from ._ica_model import IcaModel


def command(
    files: Annotated[list[str], typer.Argument(help="One file of channels, or one for each.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The sources; by default NAME-sources, here, in the inputs' format.",
        ),
    ] = None,
    components: Annotated[int | None, typer.Option(help="At most; by default, the rank.")] = None,
    channels: Annotated[
        str | None, typer.Option(help="Names, positions or ranges to use, as in Fz,Cz or 0-31.")
    ] = None,
    highpass: Annotated[float | None, typer.Option(help="Fit above this frequency, in Hz.")] = None,
    rate: Annotated[
        float | None, typer.Option(help="Samples a second, except for audio and EDF.")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="Each row is a channel.")] = False,
    algorithm: Annotated[str, typer.Option(help="auto, parallel, deflation or picard.")] = "auto",
    fun: Annotated[str, typer.Option(help="logcosh, exp or cube.")] = "logcosh",
    adaptive: Annotated[bool | None, typer.Option(help="A score for each source.")] = None,
    differences: Annotated[
        bool | None, typer.Option(help="Fit on differences; by default, for images.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the start.")] = 0,
    save_model: Annotated[Path | None, typer.Option(help="Keep the fit, as .npz.")] = None,
    model: Annotated[Path | None, typer.Option(help="Apply a kept fit, and do not fit.")] = None,
    drop: Annotated[
        str | None, typer.Option(help="Write the recording without these components, as in 0,3.")
    ] = None,
    plot: Annotated[bool, typer.Option(help="Draw the sources, to OUTPUT-plot.png.")] = True,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Separate mixed signals into independent sources.

    It reads audio, EDF, images, tables, .npy and .mat, with samples down the rows. Beside the
    sources it writes OUTPUT-mixing.csv.

    \b
    Examples:
      unmix separate left.wav right.wav -o voices.wav
      unmix separate eeg.edf --highpass 1 --save-model ica.npz
      unmix separate eeg.edf --model ica.npz --drop 0,3 -o clean.edf
    """
    if model is not None and any((components, channels, highpass, adaptive, differences)):
        raise ValueError("--model is already fitted; leave out the options of a fit")
    recording = read_recording(files, transposed=transpose)
    if len(recording.values) < len(recording.names) and model is None:
        raise ValueError(
            f"there are {len(recording.values)} samples of {len(recording.names)} channels; "
            + (
                "leave out --transpose"
                if transpose
                else "if each row is a channel, add --transpose"
            )
        )
    recording.rate = rate or recording.rate
    output = output or _default_output(recording.paths[0], "sources" if drop is None else "clean")
    fitted = None if model is None else IcaModel.load(model)
    used = _chosen(recording, channels) if fitted is None else fitted.columns_in(recording)
    beside = [
        output.with_name(f"{output.stem}-{end}") for end in ("mixing.csv", "plot.png")[: 1 + plot]
    ]
    check_writable(output, recording)
    protected = [*recording.paths, *filter(None, [model])]
    for path in (*files_for(output, len(recording.names)), *beside):
        check_output(path, RECORDINGS, inputs=protected, force=force)
    if save_model is not None:
        check_output(save_model, (".npz",), inputs=protected, force=force)
        if save_model.resolve() == output.resolve():
            raise ValueError(f"{output} is named for both the sources and the model")

    start = time.perf_counter()
    table = as_array(
        "the data",
        recording.values if channels is None and fitted is None else recording.values[:, used],
    )
    summary: dict[str, Any] = {
        "samples": len(table),
        "channels": len(used),
        "left_out": recording.left_out,
    }
    if fitted is None:
        found = separate(
            table if highpass is None else _highpassed(table, highpass, recording.rate),
            n_components=components,
            algorithm=algorithm,
            fun=fun,
            adaptive=adaptive,
            differences=recording.image_shape is not None if differences is None else differences,
            random_state=seed,
            threads=threads,
        )
        fitted = IcaModel(
            [recording.names[index] for index in used],
            found["mean"],
            found["unmixing"],
            found["mixing"],
        )
        summary |= {
            "iterations": found["iterations"],
            "converged": found["converged"],
            "too_gaussian": np.flatnonzero(~found["identifiable"]).tolist(),
        }
    elif not np.isfinite(table).all():
        raise ValueError("the data hold a NaN or an infinity")
    sources = (table - fitted.mean) @ fitted.unmixing.T
    names = [f"IC{index}" for index in range(sources.shape[1])]
    summary |= {
        "components": len(names),
        "seconds": time.perf_counter() - start,
        "output": str(output),
    }

    result = (
        dataclasses.replace(recording, names=names, values=sources)
        if drop is None
        else _without(recording, used, sources, fitted, drop)
    )
    write_recording(output, result, keeps_scale=drop is not None)
    write_table(
        beside[0],
        ["channel", *names],
        ([name, *row] for name, row in zip(fitted.channels, fitted.mixing, strict=True)),
    )
    if save_model is not None:
        fitted.save(save_model)
    if plot:
        from ..plot import signals

        signals(beside[1], {"Sources": sources.real}, recording.image_shape, recording.rate)
    finish(summary, None, as_json, quiet)
    require_convergence(summary.get("converged", True))


def _default_output(first: Path, what: str) -> Path:
    suffix = first.suffix.lower()
    fallback = ".png" if suffix in (".jpg", ".jpeg", ".tif", ".tiff", ".bmp") else ".npy"
    return Path(f"{first.stem}-{what}{suffix if suffix in RECORDINGS else fallback}")


def _positions(text: str) -> range | None:
    first, _, last = text.strip().partition("-")
    return (
        range(int(first), int(last or first) + 1) if (first + last).isdecimal() and first else None
    )


def _chosen(recording: Recording, channels: str | None) -> list[int]:
    if channels is None:
        return list(range(len(recording.names)))
    chosen: list[int] = []
    for item in channels.split(","):
        positions = _positions(item) if "-" in item and item not in recording.names else None
        chosen += [recording.index_of(str(each)) for each in positions or [item]]
    return list(dict.fromkeys(chosen))


def _highpassed(table: NDArray[Any], cutoff: float, rate: float | None) -> NDArray[Any]:
    import scipy.signal

    if rate is None or not 0 < cutoff < rate / 2:
        raise ValueError(
            "--highpass needs --rate"
            if rate is None
            else f"--highpass must be between 0 and {rate / 2:g} Hz"
        )
    sections = scipy.signal.butter(4, cutoff, "highpass", fs=rate, output="sos")
    return np.asarray(scipy.signal.sosfiltfilt(sections, table, axis=0), table.dtype)


def _without(
    recording: Recording, used: list[int], sources: NDArray[Any], fitted: IcaModel, drop: str
) -> Recording:
    """Subtracts the components, so that all else, such as what a filter removed, is kept."""
    count = sources.shape[1]
    ranges = [_positions(item) for item in drop.split(",")]
    if any(not each or each[-1] >= count for each in ranges):
        raise ValueError(f"--drop is {drop!r}; it must list components from 0 to {count - 1}")
    dropped = sorted({index for each in ranges for index in each or ()})
    values = np.array(recording.values, np.result_type(recording.values, sources))
    values[:, used] -= sources[:, dropped] @ fitted.mixing[:, dropped].T
    return dataclasses.replace(recording, values=values)

"""``unmix separate``."""

import dataclasses
import re
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import as_array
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
from ._console import Force, Json, Quiet, Threads, finish, require_convergence, require_success
from ._ica_fit import Fit, as_fitted, fit
from ._ica_model import IcaModel
from ._ica_review import Review
from ._sensors import watchers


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
    components: Annotated[
        float | None,
        typer.Option(help="At most this many, or a share of the variance; by default, the rank."),
    ] = None,
    channels: Annotated[
        str | None, typer.Option(help="Names, positions or ranges to use, as in Fz,Cz or 0-31.")
    ] = None,
    highpass: Annotated[float | None, typer.Option(help="Fit above this frequency, in Hz.")] = None,
    rate: Annotated[
        float | None, typer.Option(help="Samples a second, for tables and arrays.")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="Each row is a channel.")] = False,
    algorithm: Annotated[str, typer.Option(help="auto, parallel, deflation or picard.")] = "auto",
    fun: Annotated[str, typer.Option(help="logcosh, exp or cube.")] = "logcosh",
    adaptive: Annotated[bool | None, typer.Option(help="A score for each source.")] = None,
    differences: Annotated[
        bool | None, typer.Option(help="Fit on differences; by default, for images.")
    ] = None,
    robust: Annotated[
        bool | None, typer.Option(help="Leave glitches out; by default, with auto.")
    ] = None,
    convolutive: Annotated[
        bool | None,
        typer.Option(help="Undo delays and echoes; by default, for audio that has them."),
    ] = None,
    eye: Annotated[
        str | None, typer.Option(help="Channels that watch the eyes; by default, EOG.")
    ] = None,
    heart: Annotated[
        str | None, typer.Option(help="Channels that watch the heart; by default, ECG.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the start.")] = 0,
    save_model: Annotated[Path | None, typer.Option(help="Keep the fit, as .npz.")] = None,
    model: Annotated[Path | None, typer.Option(help="Apply a kept fit, and do not fit.")] = None,
    drop: Annotated[
        str | None, typer.Option(help="Write the recording without these components, as in 0,3.")
    ] = None,
    plot: Annotated[bool, typer.Option(help="Draw the components, to OUTPUT-plot.png.")] = True,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Separate mixed signals into independent sources.

    It reads audio, EDF, BDF, FIF, EEGLAB, BrainVision, images, tables, .npy and .mat, with samples
    down the rows. Beside the sources it writes OUTPUT-mixing.csv.

    \b
    Examples:
      unmix separate left.wav right.wav -o voices.wav
      unmix separate eeg.edf --highpass 1 --save-model ica.npz
      unmix separate eeg.edf --model ica.npz --drop 0,3 -o clean.edf
    """
    if model is not None and any(
        (components, channels, highpass, adaptive, differences, robust, convolutive)
    ):
        raise ValueError("--model is already fitted; leave out the options of a fit")
    kept = None if model is None else IcaModel.load(model)
    wanted = (channels or "").split(",") if kept is None else kept.channels
    recording = read_recording(files, wanted=wanted, transposed=transpose, threads=threads)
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
    output = output or _default_output(recording, "sources" if drop is None else "clean")
    used = _chosen(recording, channels) if kept is None else kept.columns_in(recording)
    recording.require_readable(used if drop is None else recording.faults)
    watching = {
        "eye": watchers(recording, "eye", eye),
        "heart": watchers(recording, "heart", heart),
    }
    mixing_path, plot_path = (
        output.with_name(f"{output.stem}-{end}") for end in ("mixing.csv", "plot.png")
    )
    beside = [mixing_path, plot_path] if plot else [mixing_path]
    _check_outputs(recording, output, beside, model, save_model, force)

    start = time.perf_counter()
    uses_all = used == list(range(len(recording.names)))
    table = as_array("the data", recording.values if uses_all else recording.values[:, used])
    seen = as_fitted(table, recording, highpass)
    if kept is not None and np.isinf(table).any():
        raise ValueError("the data hold an infinity")
    fitted = (
        Fit(kept)
        if kept is not None
        else fit(
            seen,
            recording,
            used,
            convolutive,
            n_components=int(components)
            if components is not None and components % 1 == 0
            else components,
            algorithm=algorithm,
            fun=fun,
            adaptive=adaptive,
            differences=recording.image_shape is not None if differences is None else differences,
            robust=robust,
            random_state=seed,
            threads=threads,
        )
    )
    sources = fitted.model.sources(table, threads)
    seconds = time.perf_counter() - start
    names = [f"IC{index}" for index in range(sources.shape[1])]
    review = Review(
        recording, lambda: sources if seen is table else fitted.model.sources(seen, threads)
    )
    suggested = {name: review.followers(name, each) for name, each in watching.items()}

    result = (
        dataclasses.replace(recording, names=names, values=sources)
        if drop is None
        else _without(
            recording, used, fitted.model.part_of(table, _dropped(drop, len(names)), threads)
        )
    )
    write_recording(output, result, keeps_scale=drop is not None, threads=threads)
    rows = zip(fitted.model.channels, fitted.model.mixing, strict=True)
    write_table(mixing_path, ["channel", *names], ([name, *row] for name, row in rows))
    if save_model is not None:
        fitted.model.save(save_model)
    if plot:
        review.draw(plot_path, used, fitted.model.mixing, suggested)
    unused = [
        f"{recording.names[index]!r}, which {why}"
        for index, why in recording.unused.items()
        if index not in used
    ]
    summary = {
        "samples": len(table),
        "channels": len(used),
        "left_out": recording.left_out + unused,
        **fitted.summary,
        "components": len(names),
        **{f"follow_{name}": suggested[name] for name in watching if watching[name]},
        "seconds": seconds,
        "output": str(output),
    }
    finish(summary, None, as_json, quiet)
    require_success(fitted.failure)
    require_convergence(fitted.summary.get("converged", True))


def _default_output(recording: Recording, what: str) -> Path:
    first = recording.paths[0]
    if recording.raw is not None:  # MNE expects the names of its files to end so
        stem = re.sub(r"([-_]raw)?\.(fif(\.gz)?|set|vhdr)$", "", first.name, flags=re.IGNORECASE)
        return Path(f"{stem}-{what}-raw.fif")
    # PNG has no depths but these.
    needs_tiff = what == "clean" and recording.image_depth not in (None, np.uint8, np.uint16)
    return Path(f"{first.stem}-{what}{'.tif' if needs_tiff else recording.suffix}")


def _check_outputs(
    recording: Recording,
    output: Path,
    beside: list[Path],
    model: Path | None,
    save_model: Path | None,
    force: bool,
) -> None:
    check_writable(output, recording)
    continued_in = [] if recording.raw is None else recording.raw.filenames
    protected = [*recording.paths, *filter(None, [model, *continued_in])]
    for path in (*files_for(output, len(recording.names)), *beside):
        check_output(path, RECORDINGS, inputs=protected, force=force)
    if save_model is not None:
        check_output(save_model, (".npz",), inputs=protected, force=force)
        if save_model.resolve() == output.resolve():
            raise ValueError(f"{output} is named for both the sources and the model")


def _positions(text: str) -> range | None:
    first, _, last = text.strip().partition("-")
    return (
        range(int(first), int(last or first) + 1) if (first + last).isdecimal() and first else None
    )


def _chosen(recording: Recording, channels: str | None) -> list[int]:
    if channels is None:
        return [index for index in range(len(recording.names)) if index not in recording.unused]
    return recording.select(channels)


def _dropped(drop: str, count: int) -> list[int]:
    ranges = [_positions(item) for item in drop.split(",")]
    if any(not each or each[-1] >= count for each in ranges):
        raise ValueError(f"--drop is {drop!r}; it must list components from 0 to {count - 1}")
    return sorted({index for each in ranges for index in each or ()})


def _without(recording: Recording, used: list[int], unwanted: NDArray[Any]) -> Recording:
    """Subtracting keeps all else, such as what a filter removed, and the rest of a row with NaN."""
    values = np.array(recording.values, np.result_type(recording.values, unwanted))
    values[:, used] -= np.nan_to_num(unwanted, copy=False)
    return dataclasses.replace(recording, values=values)

"""Images as grey levels at their own depth, which Pillow alone would cut to 8 bits for colour."""

import contextlib
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._atomic import writing
from ._limits import require_within_limit
from ._source import Loaders, Source

TIFF = (".tif", ".tiff")
IMAGES = (".png", *TIFF, ".jpg", ".jpeg", ".bmp")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_ORIENTATION_TAG = 274


class Picture(NamedTuple):
    levels: NDArray[Any]
    """``[pages, height, width]``, with NaN where it is transparent."""
    depth: np.dtype[Any]


def read_image(source: Source) -> Loaders:
    """One page, or a stack of them. What is transparent is 0, as a mask needs."""

    def load() -> NDArray[Any]:
        levels = read_picture(source.path, transparent=0).levels
        return levels[0] if len(levels) == 1 else levels

    return {source.path.stem: load}


def read_picture(path: Path, transparent: float = np.nan) -> Picture:
    pages = _tiff_pages(path) if path.suffix.lower() in TIFF else _frames(path)
    shapes = [*dict.fromkeys(page.shape[:2] for page in pages)]
    if len(shapes) > 1:
        raise ValueError(f"its pages differ in size: {shapes[0]} and {shapes[1]}")
    return Picture(
        np.stack([_grey(page, transparent) for page in pages]),
        np.result_type(*{page.dtype for page in pages}),
    )


def _frames(path: Path) -> list[NDArray[Any]]:
    """Each is ``[height, width, samples]``: grey or RGB, and then any alpha."""
    import PIL.Image
    import PIL.ImageSequence

    with PIL.Image.open(path) as image:
        is_png = image.format == "PNG"
        require_within_limit(16 * image.width * image.height * (getattr(image, "n_frames", 1)))
        if is_png and ";16" in str(image.tile[0][3]):
            import imagecodecs

            frames = [imagecodecs.png_decode(path.read_bytes())]
        else:
            mode = (
                "L" if image.mode in ("1", "L", "LA") else "RGB"
            ) + "A" * image.has_transparency_data
            # A photograph's further frames are previews.
            frames = [
                np.asarray(each.convert(mode))
                for each in (PIL.ImageSequence.Iterator(image) if is_png else [image])
            ]
        orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    return [_upright(np.atleast_3d(frame), orientation) for frame in frames]


def _tiff_pages(path: Path) -> list[NDArray[Any]]:
    """Like `_frames`, without thumbnails."""
    import tifffile

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:  # It would go on with the pages before the damage.
            raise ValueError(f"it is cut short or damaged: {record.getMessage()}")
        return False

    with contextlib.ExitStack() as cleanup:
        tifffile.logger().addFilter(refuse)
        cleanup.callback(tifffile.logger().removeFilter, refuse)
        stacks = [
            each
            for each in cleanup.enter_context(tifffile.TiffFile(path)).series
            if not each.keyframe.is_reduced
        ]
        require_within_limit(sum(max(each.nbytes, 4 * each.size) for each in stacks))
        return [
            page
            for stack in stacks
            for stored in stack.asarray().reshape(-1, *stack.keyframe.shape)
            for page in _as_shown(stored, stack.keyframe)
        ]


def _as_shown(samples: NDArray[Any], page: Any) -> list[NDArray[Any]]:
    """One picture, or one for each band of a spectral image."""
    colours = page.photometric.name
    samples = (
        np.moveaxis(samples, page.axes.find("S"), -1) if "S" in page.axes else samples[..., None]
    )
    if colours == "PALETTE":
        samples = (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0]]
    elif colours == "MINISWHITE":
        samples = ~samples
    elif colours not in ("MINISBLACK", "RGB") and page.compression.name != "JPEG":
        raise ValueError(f"its colours are {colours}; save it as grey or RGB")
    samples = _upright(samples, page.tags.valueof(_ORIENTATION_TAG, 1))
    samples = samples * np.uint8(255) if samples.dtype == bool else samples
    has_bands = colours == "MINISBLACK" and not any(page.extrasamples)
    return np.split(samples, samples.shape[-1], -1) if has_bands else [samples]


def _upright(samples: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Undoes one of EXIF's eight orientations."""
    turned = samples.swapaxes(0, 1) if 5 <= orientation <= 8 else samples
    return turned[
        :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1
    ]


def _grey(samples: NDArray[Any], transparent: float) -> NDArray[Any]:
    """One colour on a transparent ground is a stencil, whose picture is its alpha."""
    levels = samples.astype(np.result_type(samples, np.float32))
    grey: NDArray[Any] = (
        np.sum(levels[..., :3] * _LUMA, axis=-1) if levels.shape[-1] > 2 else levels[..., 0]
    )
    alpha = levels[..., -1]
    if levels.shape[-1] not in (2, 4) or np.ptp(alpha) == 0:
        return grey
    return alpha if np.ptp(grey[alpha > 0]) == 0 else np.where(alpha > 0, grey, transparent)


def write_png(path: Path, image: NDArray[Any], depth: np.dtype[Any] | None = None) -> None:
    """At a ``depth`` of 8 or 16 bits the levels stay as they are. Otherwise they are stretched.

    A complex image gives its modulus, from 0. NaN is transparent.
    """
    import imagecodecs

    kind: np.dtype[Any] = np.dtype(np.uint8 if depth in (None, np.uint8) else np.uint16)
    if depth != kind:
        levels = np.abs(image) if np.iscomplexobj(image) else image - np.nanmin(image)
        image = levels * (np.iinfo(kind).max / (np.nanmax(levels) or 1))
    samples = _at_depth(image, kind)
    if np.isnan(image).any():
        samples = np.dstack([samples, ~np.isnan(image) * kind.type(np.iinfo(kind).max)])
    with writing(path) as stream:
        stream.write(imagecodecs.png_encode(samples))


def write_tiff(path: Path, pages: NDArray[Any], depth: np.dtype[Any] | None) -> None:
    """At this depth, or in single precision if there is none or it could not hold a NaN."""
    import tifffile

    kind = np.dtype(np.float32) if depth is None or np.isnan(pages).any() else depth
    with writing(path) as stream:
        tifffile.imwrite(stream, _at_depth(pages, kind), photometric="minisblack")


def _at_depth(levels: NDArray[Any], kind: np.dtype[Any]) -> NDArray[Any]:
    if kind.kind in "iu":
        levels = np.rint(np.nan_to_num(levels)).clip(np.iinfo(kind).min, np.iinfo(kind).max)
    return np.ascontiguousarray(levels, kind)

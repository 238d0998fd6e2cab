"""Files and arrays as upright RGB images."""

import hashlib
import os
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps

Source: TypeAlias = str | os.PathLike[str] | np.ndarray  # a path, or pixels from 0 to 255

SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".jfif", ".png", ".tif", ".tiff", ".webp")
# What Pillow raises for a file that it cannot read.
UNREADABLE = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)
_LARGEST_SIDE = 1024  # encoders look at far fewer pixels, and a batch of photos must fit in memory
_LONGEST_RATIO = 4  # encoders enlarge the short side, and then keep only the middle


def checked(images: Iterable[object]) -> list[Source | None]:
    """The user's images as paths and arrays of pixels, with None for a gap."""
    if isinstance(images, str | os.PathLike):
        raise ValueError(f"`images` must be a list of paths, not one. Received: {images!r}")
    sources = [_source(image) for image in images]
    arrays = [source for source in sources if isinstance(source, np.ndarray)]
    are_floats = bool(arrays) and arrays[0].dtype.kind == "f"
    if are_floats and 0 < max(array.max() for array in arrays) <= 1:
        raise ValueError("These pixels lie in 0-1. Multiply them by 255.")
    return sources


def digest(source: Source) -> bytes:
    """A hash of the pixels, or of the file's content."""
    if isinstance(source, np.ndarray):
        return hashlib.sha256(repr(source.shape).encode() + _as_bytes(source).tobytes()).digest()
    if not os.path.isfile(source):  # opening a pipe would wait forever
        raise FileNotFoundError("there is no such file")
    with open(source, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def opened(source: Source) -> Image.Image:
    """The image, upright, in RGB, and no larger than an encoder needs."""
    if isinstance(source, np.ndarray):
        return _shrunk(_as_rgb(Image.fromarray(_as_bytes(source))))
    with Image.open(source) as image:
        image.draft(None, (_LARGEST_SIDE, _LARGEST_SIDE))  # a JPEG can be decoded smaller
        return _shrunk(_as_rgb(ImageOps.exif_transpose(image)))


def _source(image: object) -> Source | None:
    if image is None or isinstance(image, str | os.PathLike):
        return image
    if isinstance(image, Image.Image):
        image = _shrunk(_as_rgb(image))
    pixels = np.asarray(image)
    if pixels.ndim == 0 and pixels != pixels:  # NaN, as pandas marks a gap
        return None
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    _check_pixels(pixels)
    return pixels


def _check_pixels(pixels: np.ndarray) -> None:
    is_gray = pixels.ndim == 2
    is_rgb_or_rgba = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    if not (is_gray or is_rgb_or_rgba) or not pixels.size or pixels.dtype.kind not in "iuf":
        raise ValueError(
            "Each image must be a path, or pixels of the shape (height, width) or (height, width, "
            f"channels). Received: shape={pixels.shape}, dtype={pixels.dtype}"
        )
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise ValueError(f"Pixels must lie in 0-255. Received: {pixels.min()} to {pixels.max()}")


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == "uint8":
        return pixels
    return pixels.round().astype("uint8")


def _as_rgb(image: Image.Image) -> Image.Image:
    """With 8 bits a channel, and white where it was transparent."""
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255
        pixels = np.asarray(image)
        if pixels.max() > 255:
            pixels = pixels // 256
        image = Image.fromarray(pixels.astype("uint8"))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _shrunk(image: Image.Image) -> Image.Image:
    """Cut to its middle if it is a long strip, and scaled down if it is large."""
    longest = _LONGEST_RATIO * min(image.size)
    if max(image.size) > longest:
        image = ImageOps.fit(image, (min(image.width, longest), min(image.height, longest)))
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return image

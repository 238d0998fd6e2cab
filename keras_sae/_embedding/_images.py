"""Files and arrays as upright RGB images."""

import hashlib
import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps

SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".jfif", ".png", ".tif", ".tiff", ".webp")
# What Pillow raises for a file that it cannot read.
UNREADABLE = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)
_LARGEST_SIDE = 1024  # encoders look at far fewer pixels, and a batch of photos must fit in memory
_LONGEST_RATIO = 4  # encoders enlarge the short side, and then keep only the middle


def checked(images: Any) -> list[Any]:
    """Paths, None for a gap, and arrays of pixels."""
    if isinstance(images, str | os.PathLike):
        raise ValueError(f"`images` must be a list of paths, not one. Received: {images!r}")
    items = [image if _is_path(image) else _pixels(image) for image in images]
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    if arrays and arrays[0].dtype.kind == "f" and 0 < max(a.max() for a in arrays) <= 1:
        raise ValueError("These pixels lie in 0-1. Multiply them by 255.")
    return items


def digest(item: Any) -> bytes:
    if isinstance(item, np.ndarray):
        return hashlib.sha256(repr(item.shape).encode() + _as_bytes(item).tobytes()).digest()
    if not os.path.isfile(item):  # opening a pipe would wait forever
        raise FileNotFoundError("there is no such file")
    with open(item, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def opened(item: Any) -> Image.Image:
    if isinstance(item, np.ndarray):
        return _plain(Image.fromarray(_as_bytes(item)))
    with Image.open(item) as image:
        image.draft(None, (_LARGEST_SIDE, _LARGEST_SIDE))  # a JPEG can be decoded smaller
        return _plain(ImageOps.exif_transpose(image))


def _is_path(image: Any) -> bool:
    return image is None or isinstance(image, str | os.PathLike)


def _pixels(image: Any) -> np.ndarray | None:
    array = np.asarray(_plain(image) if isinstance(image, Image.Image) else image)
    if array.ndim == 0 and array != array:  # NaN, as pandas marks a gap
        return None
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not is_image or not array.size or array.dtype.kind not in "iuf":
        raise ValueError(
            "Each image must be a path, or pixels of the shape (height, width) or (height, width, "
            f"channels). Received: shape={array.shape}, dtype={array.dtype}"
        )
    if not 0 <= array.min() <= array.max() <= 255:
        raise ValueError(f"Pixels must lie in 0-255. Received: {array.min()} to {array.max()}")
    return array


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == "uint8" else pixels.round().astype("uint8")


def _plain(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255
        pixels = np.asarray(image)
        image = Image.fromarray((pixels // (256 if pixels.max() > 255 else 1)).astype("uint8"))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image, most = image.convert("RGB"), _LONGEST_RATIO * min(image.size)
    if max(image.size) > most:
        image = ImageOps.fit(image, (min(image.width, most), min(image.height, most)))
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return image

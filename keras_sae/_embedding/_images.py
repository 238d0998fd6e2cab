"""Files and arrays as upright RGB images."""

import contextlib
import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps

Source: TypeAlias = str | os.PathLike[str] | np.ndarray  # a path, or pixels from 0 to 255

_HEIF = (".heic", ".heif")
SUFFIXES = (
    *(".avif", ".bmp", ".gif", *_HEIF, ".jpeg", ".jpg", ".jfif"),
    *(".png", ".tif", ".tiff", ".webp"),
)
# What Pillow and its plugins raise for a file that they cannot read.
UNREADABLE = (
    *(OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, struct.error),
    Image.DecompressionBombError,
)
_TURNS = {  # for each EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_WHITES = (255, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # at the usual depths of sensors
_FLOAT_WHITE = 1.5  # resampling takes some pixels of an image in 0-1 past 1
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
        content = hashlib.file_digest(file, "sha256").digest()
    with _opened_file(source) as image:
        # Users' caches hold vectors of such files under their bare hash, from clipped pixels.
        return content + b"scaled" if _is_deep(image) else content


def opened(source: Source, least_side: int | None = None) -> Image.Image:
    """The image, upright, in RGB, and no larger than an encoder needs.

    A JPEG is decoded at a half, a quarter or an eighth, if its sides keep `least_side` pixels.
    """
    return _shrunk(_whole(source, least_side or _LARGEST_SIDE))


def whole_images(images: Iterable[object]) -> Iterator[Image.Image]:
    """The user's images, upright and in RGB, with nothing cut off. None may be missing."""
    if isinstance(images, str | os.PathLike | Image.Image):
        raise ValueError(f"Give a list of images, not one. Received: {images!r}")
    given = [np.asarray(_as_rgb(_upright(i))) if isinstance(i, Image.Image) else i for i in images]
    for row, source in enumerate(checked(given)):
        if source is None:
            raise ValueError(f"The image of row {row} is missing.")
        try:
            yield _whole(source)
        except UNREADABLE as error:
            raise ValueError(f"{source} cannot be read as an image: {error}") from None


def _whole(source: Source, least_side: int = _LARGEST_SIDE) -> Image.Image:
    if isinstance(source, np.ndarray):
        return _as_rgb(Image.fromarray(_as_bytes(source)))
    with _opened_file(source) as image:
        image.draft(None, (least_side, least_side))
        return _as_rgb(_upright(image))


def _opened_file(path: str | os.PathLike[str]) -> Image.Image:
    if os.fspath(path).lower().endswith(_HEIF):
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise OSError("HEIC needs `pip install pillow-heif`, or save it as JPEG") from None
        register_heif_opener()
    return Image.open(path)


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the other tags, and fails on a mistyped one."""
    image.load()  # which turns a TIFF
    turn = None
    with contextlib.suppress(*UNREADABLE):
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _source(image: object) -> Source | None:
    if image is None or isinstance(image, str | os.PathLike):
        return image
    if isinstance(image, Image.Image):
        image = _shrunk(_as_rgb(_upright(image)))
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
    if _is_deep(image):
        image = Image.fromarray(_in_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _is_deep(image: Image.Image) -> bool:
    """Whether it has floats, or more than 8 bits, which Pillow would clip to 0-255."""
    return image.mode.startswith(("I", "F"))


def _in_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """A file seldom says what white is, so it is the least usual value that holds every pixel."""
    values = np.nan_to_num(pixels.astype("float32"), posinf=0, neginf=0)
    if values.min() < -0.1 * values.max():  # signed, as in a scan; less is only overshoot
        values -= values.min()
    brightest = values.max()
    white = next((white for white in _WHITES if brightest <= white), brightest)
    if pixels.dtype.kind == "f" and brightest <= _FLOAT_WHITE:
        white = 1
    return _as_bytes(np.clip(values * (255 / white), 0, 255))


def _shrunk(image: Image.Image) -> Image.Image:
    """Cut to its middle if it is a long strip, and scaled down if it is large."""
    longest = _LONGEST_RATIO * min(image.size)
    if max(image.size) > longest:
        image = ImageOps.fit(image, (min(image.width, longest), min(image.height, longest)))
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return image

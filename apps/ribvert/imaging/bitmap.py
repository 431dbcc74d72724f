"""PNG, JPEG and TIFF files.

Pillow decodes them. ITK only says where it would put the pixels, as that is where 3D Slicer shows them.
"""

import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from ribvert.errors import InputError
from ribvert.imaging.colour import grey
from ribvert.imaging.geometry import Grid, as_shape
from ribvert.imaging.itk import itk_name
from ribvert.imaging.picture import COLUMNS, ROWS, SWAPPED, flipped_grid
from ribvert.imaging.scan import MAX_PIXELS, Scan, picture_shape
from ribvert.imaging.streams import DAMAGED

FORMATS = ("PNG", "JPEG", "TIFF")
ITK_READERS = {"PNG": "PNGImageIO", "JPEG": "JPEGImageIO", "MPO": "JPEGImageIO", "TIFF": "TIFFImageIO"}
DEEP_MODES = ("I", "F")  # how the names of Pillow's modes with more than 8 bits start
WHITE_IS_ZERO = 0
THUMBNAIL_BIT = 1
# What Pillow raises on bytes that make no sense.
DAMAGE = (EOFError, LookupError, OSError, OverflowError, SyntaxError, TypeError, ValueError, struct.error)

# By EXIF orientation: the stored axes to reverse for display, before `TURNED` ones swap their axes.
FLIPS = {2: (COLUMNS,), 3: (COLUMNS, ROWS), 4: (ROWS,), 6: (ROWS,), 7: (COLUMNS, ROWS), 8: (COLUMNS,)}
TURNED = (5, 6, 7, 8)
# ITK ignores the orientation of PNG and JPEG. It reverses these axes of a TIFF, but never swaps them.
ITK_TIFF_FLIPS = {2: (COLUMNS,), 3: (COLUMNS, ROWS), 4: (ROWS,), 6: (COLUMNS,), 7: (COLUMNS, ROWS), 8: (ROWS,)}


def read_bitmap(path: Path) -> Scan:
    # Given a name in place of an open file, Pillow maps it into memory and scrambles a turned TIFF.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # about large pictures and odd tags
        try:
            _check(Image.open(file, formats=FORMATS))
            return _read(file, path)
        except InputError:
            raise
        except UnidentifiedImageError as error:
            raise InputError("The file has no whole PNG, JPEG or TIFF header of a kind that can be read.") from error
        except Image.DecompressionBombError as error:
            raise InputError(f"The picture is past the limit of {MAX_PIXELS:,} pixels.") from error
        except DAMAGE as error:
            raise InputError(DAMAGED) from error


def _check(image: Image.Image) -> None:
    picture_shape(*image.size)
    if _has_several_pages(image):
        raise InputError("The file has several pages or frames, where one picture is needed.")
    image.verify()


def _has_several_pages(image: Image.Image) -> bool:
    """A TIFF's thumbnails do not count, and nor do the previews that cameras add to a JPEG."""
    if image.format == "TIFF":
        pages = ImageSequence.Iterator(image)
        next(pages)
        return any(not _tiff_tags(page).get(Tag.NewSubfileType, 0) & THUMBNAIL_BIT for page in pages)
    return image.format == "PNG" and getattr(image, "is_animated", False)


def _read(file: BinaryIO, path: Path) -> Scan:
    image = Image.open(file, formats=FORMATS)
    itk_flips = ITK_TIFF_FLIPS.get(_tiff_tags(image).get(Tag.Orientation, 1), ())
    orientation = image.getexif().get(Tag.Orientation, 1)
    flips, order = FLIPS.get(orientation, ()), SWAPPED if orientation in TURNED else (0, 1, 2)
    voxels = _brightness(image).T[:, :, None]
    if image.format != "TIFF":  # which Pillow turns as it loads
        voxels = np.flip(voxels, flips).transpose(order)
    axes = np.diag([*_itk_spacing(path, ITK_READERS[str(image.format)]), 1])
    in_itk = Grid.from_axes(voxels.transpose(order).shape, axes, (0, 0, 0))
    unswapped = flipped_grid(flipped_grid(in_itk, itk_flips), flips)
    grid = Grid(as_shape(voxels.shape), unswapped.index_to_lps[:, [*order, 3]])
    return Scan(voxels=voxels, grid=grid, units="px")


def _brightness(image: Image.Image) -> NDArray[Any]:
    """Indexed [row, column]."""
    if not image.mode.startswith(DEEP_MODES):
        return grey(np.array(image.convert("RGBA"))) if image.has_transparency_data else np.array(image.convert("L"))
    values = np.array(image)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if "transparency" in image.info:
        values[values == image.info["transparency"]] = 0
    if _tiff_tags(image).get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:  # Pillow inverts only up to 8 bits
        return np.asarray(values[np.isfinite(values)].max(initial=0) - values if image.mode == "F" else ~values)
    return values


def _tiff_tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


def _itk_spacing(path: Path, image_io: str) -> tuple[float, ...]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    try:
        with itk_name(path) as name:
            reader.SetFileName(name)
            reader.ReadImageInformation()
    except RuntimeError:  # a kind that only Pillow opens, such as grey with alpha
        return 1.0, 1.0
    return tuple(reader.GetSpacing()[:2])

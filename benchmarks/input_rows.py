"""Scans as people really have them, and the right outcome of each. The tests and `inputs.py` share these rows."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

import input_files as files
import input_scans as scans
from input_files import Save, bitmap, dicom, named, nifti, padded, radiograph
from input_scans import Make, ct, film
from ribvert.analysis import TASKS
from ribvert.imaging.geometry import Y, Z

type Check = Callable[[dict[str, Any]], bool]

LOSSLESS_MM, LOSSY_MM = 1.0, 3.0
PLAIN = named("scan.nii.gz")


@dataclass(frozen=True)
class Row:
    name: str
    save: Save = PLAIN
    make: Make = ct  # the scan that is saved, and so the one that must reach the models
    _: KW_ONLY
    within_mm: float | None = LOSSLESS_MM  # of the findings in the clean scan; None if `shows` alone judges
    clean: Make | None = None  # if not `ct`, or `film` for a picture
    shows: Check = lambda _: True  # of findings.json
    refused: str = ""  # part of the sentence
    by_model: bool = False  # only the rib model can tell that it is to be refused
    task: str | None = None  # if not all that suit it
    judged: tuple[str, ...] = TASKS  # those whose points must be within the distance
    warns: str = ""
    altered: float = 0  # the share of the voxels that saving may change
    results: tuple[str, ...] = ()  # their names, if there are several


def numbers(found: dict[str, Any], side: str) -> list[int | None]:
    return [rib["number"] for rib in found["ribs"] if rib["side"] == side]


def counted(*wanted: int | None, right: tuple[int, ...] = (), warned: bool = False) -> Check:
    def check(found: dict[str, Any]) -> bool:
        same = [numbers(found, "left"), numbers(found, "right")] == [list(wanted), list(right or wanted)]
        return same and (not warned or any("rib" in one or "pair" in one for one in found["warnings"]))

    return check


def numbered_from(pair: str, *in_view: int) -> Check:
    return lambda found: (
        found["rib_numbering"] == pair and all({*in_view} <= {*numbers(found, side)} for side in ("left", "right"))
    )


def unanchored(found: dict[str, Any]) -> bool:
    return found["rib_numbering"] == "unanchored" and {rib["number"] for rib in found["ribs"]} == {None}


def empty(found: dict[str, Any]) -> bool:
    return not (found["ribs"] or found["fractures"] or found["vertebrae"])


def in_units(units: str) -> Check:
    return lambda found: found["units"] == units


def of_ribs(name: str, make: Make, shows: Check) -> Row:
    return Row(name, make=make, within_mm=None, shows=shows, task="ribs")


def rgba(pixels: np.ndarray) -> np.ndarray:
    return np.dstack([pixels] * 3 + [np.full_like(pixels, 255)])


def windowed(top: float) -> Save:
    return nifti(lambda hu: np.interp(hu, (-450, 1050), (0, top)).astype(np.float32))


def second_series(slices: files.Slices) -> files.Slices:
    return slices + [files.changed(one, SeriesInstanceUID="1.2.5", SeriesNumber=5) for one in slices]


GEOMETRY = [
    Row("axes in another order, two flipped", named("scan.nrrd"), scans.stored_as((2, 0, 1), (0, 2))),
    Row("prone", dicom(), scans.stored_as((0, 1, 2), (0, 1))),
    Row("feet first", named("scan.mha"), scans.stored_as((0, 1, 2), (0, 2))),
    Row("on the side", nifti(), scans.stored_as((1, 0, 2), (0,))),
    Row("cosines rounded to 3 decimals", nifti(), scans.rounded, clean=scans.oblique),
    Row("gantry tilt of 15 degrees", dicom(), scans.tilted, within_mm=LOSSY_MM),
    Row("header swaps front and back", make=scans.misheaded(Y), refused="front and back the", by_model=True),
    Row("header swaps head and feet", make=scans.misheaded(Z), refused="head and feet the", by_model=True),
    Row("no orientation", nifti(sform_code=0, qform_code=0), refused="no orientation"),
    Row("a fourth axis of length 1", nifti(lambda hu: hu[..., None])),
    Row("several time points", nifti(lambda hu: np.stack([hu, hu], axis=-1)), refused="2 time points"),
]
VALUES = [
    Row(
        "floats, a slope and NaN",
        nifti(lambda hu: (padded(np.nan, np.float32)(hu) - 100) / 4, scl_slope=4, scl_inter=100),
    ),
    Row("unsigned with air at 0", nifti(lambda hu: (hu + 1024).astype(np.uint16)), warns="air at 0"),
    Row("windowed to 0-1", windowed(1), refused="not in Hounsfield units", task="ribs"),
    Row("windowed to 0-255", windowed(255), refused="not in Hounsfield units", task="fractures"),
    *(Row(f"padding of {value}", nifti(padded(value))) for value in (-2000, -3024, -32768)),
    Row("whole planes of padding", make=scans.in_a_larger_box),
    Row("unsigned values above 32767", nifti(lambda hu: padded(-2000)(hu).view(np.uint16))),
    Row("MR as DICOM, for ribs", dicom(intercept=0, Modality="MR"), scans.mr, refused="is MR", task="ribs"),
    Row("MR as NIfTI, for fractures", nifti(), scans.mr, refused="is MR", task="fractures"),
]
DICOM = [
    Row("DICOM in subfolders, with clutter", files.export),
    Row("DICOM in a zip", lambda scan, folder: files.zipped(files.export(scan, folder))),
    Row("JPEG lossless", dicom(files.compressed("JPEG"))),
    Row("JPEG 2000", dicom(files.compressed("JPEG2000"))),
    Row("JPEG-LS", files.in_jpeg_ls),
    Row("RLE", dicom(files.compressed("RLE"))),
    Row("enhanced multi-frame", dicom(files.enhanced)),
    Row("scouts and dose reports", dicom(files.with_scouts_and_reports)),
    Row("two series", dicom(second_series), results=("scan_series_2", "scan_series_5")),
    Row("every slice twice", dicom(lambda slices: slices + [files.changed(one) for one in slices])),
    Row(
        "spacing that doubles part-way",
        dicom(lambda slices: [one for k, one in enumerate(slices) if k % 2 == 0 or k > len(slices) / 2]),
        within_mm=LOSSY_MM,
        warns="interpolated",
        altered=0.27,
    ),
    Row("one slice missing", dicom(files.without(0)), within_mm=LOSSY_MM, warns="interpolated", altered=0.03),
    Row("a gap of several centimetres", dicom(files.without(40)), refused="a gap of 4"),
]
ANATOMY = [
    of_ribs("mid-torso", scans.between(9, 4), unanchored),
    of_ribs("upper chest", scans.between(6, None), numbered_from("first_pair", *range(1, 7))),
    of_ribs("lower chest", scans.between(None, 7), numbered_from("twelfth_pair", *range(7, 13))),
    of_ribs("with the head, and arms down", scans.drawn(head=True, arms_down=True), counted(*range(1, 13))),
    of_ribs("11 pairs", scans.drawn(pairs=11), counted(*range(1, 12), warned=True)),
    of_ribs("13 pairs", scans.drawn(pairs=13), counted(*range(1, 13), None, warned=True)),
    of_ribs("cervical ribs", scans.drawn(cervical_ribs=True), counted(None, *range(1, 13), warned=True)),
    of_ribs("a resected rib", scans.resected, counted(*range(1, 13), right=(*range(1, 6), *range(7, 13)), warned=True)),
    Row("metal, and contrast in a vein", make=scans.metal_and_contrast, within_mm=LOSSY_MM),
    Row(
        "slices of 5 mm",
        make=scans.thick,
        within_mm=LOSSY_MM,
        task="fractures",
        judged=("ribs",),
        warns="need thinner slices",
    ),
    Row("a head", make=scans.head, within_mm=None, shows=empty),
    Row("all air", make=scans.air, within_mm=None, shows=empty),
]
PICTURES = [
    Row("MONOCHROME1", radiograph(np.invert, PhotometricInterpretation="MONOCHROME1"), film, shows=in_units("mm")),
    Row("only ImagerPixelSpacing", radiograph(size="ImagerPixelSpacing"), film, shows=in_units("mm"), warns="detector"),
    Row("16-bit PNG", bitmap("film.png", lambda grey: grey * np.uint16(257)), film, shows=in_units("px")),
    Row("PNG with alpha", bitmap("film.png", rgba), film, shows=in_units("px")),
    Row("RGB TIFF", bitmap("film.tif", lambda grey: rgba(grey)[..., :3]), film, shows=in_units("px")),
    Row("JPEG turned by EXIF", bitmap("film.jpg", np.rot90, orientation=6), film, within_mm=LOSSY_MM, altered=0.02),
    Row("facing the other way", bitmap("film.png"), scans.facing_the_other_way),
    Row("axial MR", dicom(intercept=0, Modality="MR"), scans.axial_mr, refused="is axial", task="vertebrae"),
    Row("frontal, as DICOM", radiograph(ViewPosition="AP"), scans.frontal, refused="need a lateral", task="vertebrae"),
    Row("frontal, as PNG", bitmap("film.png"), scans.frontal, within_mm=None, shows=empty),
]
FILES = [
    Row("truncated", files.spoilt(lambda data: data[: len(data) // 2]), refused="cut short"),
    Row("empty", files.spoilt(lambda _: b""), refused="is empty"),
    Row("text named .nii.gz", files.spoilt(lambda _: b"not a scan\n" * 99), refused="no NIfTI header"),
    Row("spaces, dots, accents and Chinese in the name", named("côte 肋骨 v1.2.NII.GZ")),
]
ROWS = [*GEOMETRY, *VALUES, *DICOM, *ANATOMY, *PICTURES, *FILES]
ON_ANY_CT = [row for row in ROWS if (row in GEOMETRY + VALUES + DICOM or row.make is scans.thick) and not row.refused]

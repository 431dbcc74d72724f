"""The coded concepts of our DICOM objects."""

from typing import Any

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ribvert.vertebrae.levels import LEVELS

DCM: Any = codes.DCM
SCHEME = "99RIBVERT"


def own(value: str, meaning: str) -> Code:
    """For what the public schemes have no code that we could confirm."""
    return Code(value, SCHEME, meaning)


ANATOMY = Code("123037004", "SCT", "Anatomical Structure")
ABNORMALITY = Code("49755003", "SCT", "Morphologically Abnormal Structure")
RIB_FRACTURE = Code("33737001", "SCT", "Fracture of rib")
LUMBAR_SPINE = Code("122496007", "SCT", "Lumbar spine")
COBB_ANGLE = Code("285285000", "SCT", "Cobb angle")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
SIDES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}
SECTORS = {
    "posterior": Code("255551008", "SCT", "Posterior"),
    "lateral": Code("49370004", "SCT", "Lateral"),
    "anterior": Code("255549009", "SCT", "Anterior"),
}
PROCEDURES = {
    "CT": Code("25045-6", "LN", "CT unspecified body region"),
    "MR": Code("25056-3", "LN", "MRI unspecified body region"),
}
ANY_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
UNITS = {
    "mm": Code("mm", "UCUM", "millimeter"),
    "px": Code("{pixels}", "UCUM", "pixels"),
    "%": Code("%", "UCUM", "Percent"),
    "deg": Code("deg", "UCUM", "Degree"),
    "": Code("1", "UCUM", "no units"),
}

_RIBS = (
    ("First", 48535007),
    ("Second", 78247007),
    ("Third", 25888004),
    ("Fourth", 25523003),
    ("Fifth", 15339008),
    ("Sixth", 59558009),
    ("Seventh", 24915002),
    ("Eighth", 5953002),
    ("Ninth", 22565002),
    ("Tenth", 77644006),
    ("Eleventh", 58830002),
    ("Twelfth", 43993008),
)
_VERTEBRAE = (
    *(39976000, 113205007, 5329002, 36978003, 36054005, 87391001),
    *(64864005, 53733008, 1626008, 73071006, 56401006, 45296009),
    *(62487009, 11068009, 82687006, 7610001, 12989004, 23215003),
    *(66794005, 14293000, 36470004, 11994002, 49668003, 65985001),
)


def rib(name: str) -> tuple[Code, Code]:
    """The bone and its side, from a name such as `rib_left_5`."""
    _, side, number = name.split("_")
    if not number.isdecimal():
        return Code("113197003", "SCT", "Rib"), SIDES[side]
    ordinal, value = _RIBS[int(number) - 1]
    return Code(str(value), "SCT", f"{ordinal} rib"), SIDES[side]


def vertebra(level: str | None) -> Code:
    if level not in LEVELS:
        return Code("51282000", "SCT", "Vertebra")
    return Code(str(_VERTEBRAE[LEVELS.index(level)]), "SCT", f"{level} vertebra")

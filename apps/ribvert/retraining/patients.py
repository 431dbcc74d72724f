"""Whose scan is whose. Taking two patients for one costs a little data, and taking one for two spoils the check."""

import re

# Words in a scan's name that tell it from the same patient's other scans.
SEQUENCE = re.compile(
    r"t[12]w?|stir|tirm|flair|dixon|[tf]se|fs|space|water|fat|ct|mri?|xr|x?ray|sag\w*|ax\w*|cor\w*|lat\w*|ap|pa|thin"
    r"|thick|bone|soft|lung|chest|thorax|spine|lumbar|pre|post|baseline|follow|up|followup|fu\d*|copy|flex\w*|ext\w*"
    r"|\d+mm|b\d\d[a-z]|(?:ses|run|visit|series|tp)\d+"
)
VISIT = re.compile(r"[\W_](?:ses|run|visit|series|tp|acq)[\W_][^\W_]+|\(\d+\)$|(?<=\d)t[12]w?(?![^\W_])")
DATE = re.compile(r"[\W_](?:19|20)\d\d-?[01]\d-?[0-3]\d(?!\d)")


def patient_keys(name: str, in_header: str | None, stated: str | None) -> list[str]:
    """Scans that share any key are one patient's. What the user states overrules the name and DICOM's PatientID."""
    if stated:
        return [stated]
    # A folder of many series may hold many patients.
    by_name = [] if in_header and "_series_" in name else [_in_name(name)]
    return [f"dicom {in_header}", *by_name] if in_header else by_name


def _in_name(name: str) -> str:
    """The name less its sequence, date and visit: `017_t2_sag` is `017`."""
    text = VISIT.sub("", re.sub(r"^(sub-[^_]+)_.*", r"\1", name.lower()))
    kept: list[str] = []
    numbered = described = False
    for part in (parts := re.findall(r"[^\W_]+", undated if _has_number(undated := DATE.sub("", text)) else text)):
        if SEQUENCE.fullmatch(part):
            described = numbered
        elif not described or re.search(r"\d\d", part):  # after `017_t2`, only a long number is still a name
            kept.append(part)
            numbered |= _has_number(part)
    return "_".join(kept or parts)


def _has_number(text: str) -> bool:
    return any(re.search(r"\d", part) and not SEQUENCE.fullmatch(part) for part in re.findall(r"[^\W_]+", text))

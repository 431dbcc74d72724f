"""Keeps patients out of the log. A scan's name may be theirs, and any header's value or error's text may hold it."""

import logging
import traceback
import warnings

QUIET = {"monailabel": logging.WARNING, "uvicorn.access": logging.ERROR, "dicomweb_client": logging.ERROR}
SILENT = ("pydicom", "highdicom", "nibabel")  # they quote header values


def keep_private() -> None:
    for name, level in (QUIET | dict.fromkeys(SILENT, logging.CRITICAL)).items():
        logging.getLogger(name).setLevel(level)
    for name in SILENT:
        warnings.filterwarnings("ignore", module=name)
    for handler in (*logging.root.handlers, *logging.getLogger("uvicorn").handlers):
        handler.addFilter(_without_error_text)


def _without_error_text(record: logging.LogRecord) -> bool:
    """Where it was raised and its type are enough to find a fault."""
    if record.exc_info and (error := record.exc_info[1]):
        frames = "".join(traceback.format_tb(error.__traceback__))
        record.exc_info, record.exc_text = None, f"Traceback (most recent call last):\n{frames}{type(error).__name__}"
    return True

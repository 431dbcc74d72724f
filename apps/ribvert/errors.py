"""The errors that users see."""


class InputError(ValueError):
    """Input that ribvert cannot use. The message is one sentence that names the cause."""


class NotFoundError(InputError):
    """No scan, label or version goes by that name."""


class ConflictError(InputError):
    """Someone else has changed what this change was based on."""


class DamagedError(Exception):
    """A file of ribvert's own has been spoilt. The message is one sentence that names it."""


class ArchiveError(OSError):
    """The DICOMweb archive failed. That may pass, so it is never remembered as a fault of a scan."""


class SeriesError(ArchiveError):
    """The archive is up, and fails on one request, so other series may still be had."""


def cause_of(error: Exception) -> str:
    """Why one scan of many failed, as a sentence."""
    if isinstance(error, InputError | ArchiveError | DamagedError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this scan."
    if isinstance(error, OSError) and error.strerror:
        return f"A file could not be read or written: {error.strerror}."
    return f"ribvert failed on this scan ({type(error).__name__}: {error})."

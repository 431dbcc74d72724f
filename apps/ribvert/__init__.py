"""Number ribs, box their fractures and measure vertebrae. For research and annotation; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ribvert.errors import InputError

if TYPE_CHECKING:
    from ribvert.analysis import analyze
    from ribvert.findings import Findings
    from ribvert.imaging.reader import list_scans

__all__ = ["Findings", "InputError", "analyze", "list_scans"]

# Loaded on first use, so that `import ribvert` and `ribvert --help` are instant.
_HOMES = {"analyze": "ribvert.analysis", "Findings": "ribvert.findings", "list_scans": "ribvert.imaging.reader"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ribvert' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

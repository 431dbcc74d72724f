"""Number ribs, box their fractures and measure vertebrae. For research and annotation; not a medical device."""

from ribvert.errors import InputError

# So that `import ribvert` and `ribvert --help` are instant.
lazy from ribvert.analysis import analyze
lazy from ribvert.findings import Findings
lazy from ribvert.imaging.reader import list_scans

__all__ = ["Findings", "InputError", "analyze", "list_scans"]

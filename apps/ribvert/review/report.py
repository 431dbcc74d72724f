"""`report.html`: the reader's page with one scan's findings and voxels inside it."""

import os
from pathlib import Path

from ribvert.atomic import replacing
from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import Source, read_scan
from ribvert.review.description import opened
from ribvert.review.page import page
from ribvert.review.reading import Reading
from ribvert.review.skeleton import skeleton_of
from ribvert.review.voxels import packed
from ribvert.ribs.painted import Painted

ALLOWANCE = 10_000_000  # bytes of voxels; base64 and the rest of the page keep it under 15 MB


def write_report(source: Source, findings: Findings, path: str | os.PathLike[str], name: str = "Scan") -> None:
    """`source` is what `findings` came from, and `name` the page's title."""
    scan, is_ct = read_scan(source), "ribs" in findings.weights
    if scan.fingerprint() != findings.scan_id:
        raise InputError("The findings come from another scan.")
    scan = as_hounsfield(scan) if is_ct else scan
    reading = Reading.blank(scan).with_result(findings.to_dict(), findings.tasks)
    painted = Painted.of(findings.cage.label_map, findings.cage.grid) if findings.cage else None
    voxels = packed(scan, is_ct, skeleton_of(scan, reading, painted) if is_ct else None, ALLOWANCE)
    with replacing(Path(path)) as draft:
        draft.write_text(page("reader", {"name": name, **opened(reading), "voxels": voxels}), encoding="utf-8")

"""The models that clients see."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ribvert.analysis import analyze
from ribvert.errors import InputError
from ribvert.formats.label_map import WRITERS, write_label_map
from ribvert.ribs.names import LABELS
from ribvert.ribs.pipeline import shipped_model


class RibsTask(InferTask):
    """Returns the rib label map on the scan's own grid, with the findings as its parameters."""

    def __init__(self) -> None:
        super().__init__(
            type=InferType.SEGMENTATION,
            labels=LABELS,
            dimension=3,
            description="Segments every rib in a CT and names it by side and number.",
        )
        # One thread does all the work, so scans queue and only one of them is in memory at a time.
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="ribs")

    def is_valid(self) -> bool:
        return True

    def warm_up(self) -> None:
        """Load the weights in the background."""
        self._worker.submit(shipped_model)

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        extension = request.get("result_extension") or ".nii.gz"
        if str(extension) not in WRITERS:
            raise InputError(f"result_extension must be one of {', '.join(WRITERS)}, got {extension!r}.")
        result = Path(tempfile.mkdtemp(dir=request.get("scratch")), f"ribs{extension}")
        findings = self._worker.submit(_segment, Path(request["image"]), result).result()
        return str(result), {**findings, "label_names": LABELS}


def _segment(scan: Path, result: Path) -> dict[str, Any]:
    findings = analyze(scan, tasks=["ribs"])
    write_label_map(findings.cage.label_map, findings.cage.grid, result)
    return findings.to_dict()

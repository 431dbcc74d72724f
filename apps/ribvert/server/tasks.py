"""The models that clients see."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ribvert.analysis import analyze
from ribvert.errors import InputError
from ribvert.formats.label_map import WRITERS, write_label_map
from ribvert.formats.markups import write_fracture_markups, write_vertebra_markups
from ribvert.formats.results import FRACTURES, VERTEBRAE
from ribvert.fractures import pipeline as fractures
from ribvert.fractures.finding import CAVEAT
from ribvert.ribs import pipeline as ribs
from ribvert.ribs.names import LABELS
from ribvert.vertebrae import finding as vertebra_finding
from ribvert.vertebrae import pipeline as vertebrae

# One thread does all the work, so scans queue and only one of them is in memory at a time.
_WORKER = ThreadPoolExecutor(max_workers=1, thread_name_prefix="analysis")


def warm_up() -> None:
    """Load the weights in the background."""
    _WORKER.submit(ribs.shipped_model)
    _WORKER.submit(fractures.shipped_model)
    _WORKER.submit(vertebrae.shipped_model)


class _Task(InferTask):
    """Returns one file, with the findings as its parameters."""

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        folder = Path(tempfile.mkdtemp(dir=request.get("scratch")))
        result, params = _WORKER.submit(self.run, Path(request["image"]), request, folder).result()
        return str(result), params

    def run(self, scan: Path, request: dict[str, Any], folder: Path) -> tuple[Path, dict[str, Any]]:
        raise NotImplementedError


class RibsTask(_Task):
    """The file is the rib label map on the scan's own grid."""

    def __init__(self) -> None:
        super().__init__(
            type=InferType.SEGMENTATION,
            labels=LABELS,
            dimension=3,
            description="Segments every rib in a CT and names it by side and number.",
        )

    def run(self, scan: Path, request: dict[str, Any], folder: Path) -> tuple[Path, dict[str, Any]]:
        extension = request.get("result_extension") or ".nii.gz"
        if str(extension) not in WRITERS:
            raise InputError(f"result_extension must be one of {', '.join(WRITERS)}, got {extension!r}.")
        findings, result = analyze(scan, tasks=["ribs"]), folder / f"ribs{extension}"
        assert findings.cage
        write_label_map(findings.cage.label_map, findings.cage.grid, result)
        return result, {**findings.to_dict(), "label_names": LABELS}


class FracturesTask(_Task):
    """The file is Slicer markups, whatever `result_extension` says: the plugin asks every model for NRRD."""

    def __init__(self) -> None:
        super().__init__(
            type=InferType.DETECTION,
            labels=[],
            dimension=3,
            description=f"Boxes candidate rib fractures in a CT and names each by its rib. {CAVEAT}",
            config={"threshold": fractures.default_threshold()},
        )

    def run(self, scan: Path, request: dict[str, Any], folder: Path) -> tuple[Path, dict[str, Any]]:
        findings = analyze(scan, tasks=["fractures"], fracture_threshold=request.get("threshold"))
        write_fracture_markups(findings.fractures, folder / FRACTURES)
        return folder / FRACTURES, findings.to_dict()


class VertebraeTask(_Task):
    """The file is Slicer markups, as for fractures."""

    def __init__(self) -> None:
        super().__init__(
            type=InferType.DETECTION,
            labels=[],
            dimension=3,
            description=f"Six landmarks on each vertebral body in MR, CT or X-ray. {vertebra_finding.CAVEAT}",
        )

    def run(self, scan: Path, _request: dict[str, Any], folder: Path) -> tuple[Path, dict[str, Any]]:
        findings = analyze(scan, tasks=["vertebrae"])
        write_vertebra_markups(findings, folder / VERTEBRAE)
        return folder / VERTEBRAE, findings.to_dict()

"""The models that clients see."""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ribvert.analysis import NO_SHIFTS, Shifts, analyze_with, checked_threshold, serving_weights
from ribvert.errors import InputError
from ribvert.formats.label_map import WRITERS, write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.formats.masks import SEGMENTS, mask_of
from ribvert.fractures.finding import CAVEAT
from ribvert.fractures.pipeline import default_threshold
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.imaging.scan import Scan
from ribvert.ribs.names import LABELS, PAIRS
from ribvert.ribs.shifting import shifted_map
from ribvert.server.worker import Worker
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES, Label
from ribvert.studies.results import Results, write_result
from ribvert.studies.submissions import read_bodies, scan_id_in
from ribvert.vertebrae import finding as vertebra_finding
from ribvert.vertebrae.levels import LEVELS, shifted_level

# The plugin makes a drop-down of each list, and sends its first entry unless another is picked.
SOURCES = ["auto", "model", "correction", "latest"]
SHIFTS = ["0", "+1", "-1", "+2", "-2"]
TOP_RIBS, TOP_LEVELS = ["auto", *map(str, range(1, PAIRS + 1))], ["auto", *LEVELS]
_drawing = threading.Semaphore(2)  # outside the models' thread; each holds a whole volume


@dataclass(frozen=True, kw_only=True)
class Options:
    file_name: str
    shifts: Shifts = NO_SHIFTS
    threshold: float | None = None


class _Task(InferTask):
    """Returns one file, with the findings as its parameters. A request names a `stored` scan or an `image`."""

    task: ClassVar[str]

    def __init__(self, studies: Studies, worker: Worker, config: dict[str, Any], **info: Any) -> None:
        super().__init__(dimension=3, config={**config, "source": SOURCES}, **info)
        self._studies, self._worker = studies, worker

    def is_valid(self) -> bool:
        return True

    def options(self, request: dict[str, Any]) -> Options:
        raise NotImplementedError

    def redraw(self, file: Path, result: Path, shifts: Shifts) -> None:
        """Write a stored file again, with other numbers or in another format. Boxes have neither option."""
        raise NotImplementedError

    def _deliver(self, file: Path, result: Path, shifts: Shifts) -> None:
        if file.name == result.name and shifts == NO_SHIFTS:
            shutil.copyfile(file, result)
        else:
            with _drawing:
                self.redraw(file, result, shifts)

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        options, name = self.options(request), request.get("stored")
        result = Path(tempfile.mkdtemp(dir=request.get("scratch")), options.file_name)
        if name:
            self._studies.scans.fetch(name)
        if label := self._correction(request):
            if options.shifts.top_rib or options.shifts.top_level:
                raise InputError(
                    "A top rib or level counts the model's result, and not a correction: set source to model."
                )
            self._deliver(label.file, result, options.shifts)
            params = {"source": "correction", "scan_id": label.scan_id, "weights": {}, **label.summary()}
        elif name and options == Options(file_name=options.file_name):
            results = Results(self._studies, self.task)
            if not results.summary(name, self._studies.scans.place(name)):
                self._worker.submit(lambda: results.get(name), about=(name, self.task)).result()
            file, params = results.get(name)
            self._deliver(file, result, NO_SHIFTS)
        else:
            params = self._worker.submit(lambda: self._analyse(request, options, result)).result()
        if name and not label and result.suffix != ".nii":  # which is too large to keep
            self._studies.note_served(name, self.task, result)
        return str(result), {"source": "model", **params, **({"label_names": self.labels} if self.labels else {})}

    def current(self, name: str, scratch: Path) -> Path:
        """A stored scan's correction, or else the model's result."""
        return Path(self({"stored": name, "reopened": True, "scratch": scratch})[0])

    def scan(self, request: dict[str, Any]) -> Scan:
        return self._studies.scans.read(request["stored"]) if "stored" in request else read_scan(request["image"])

    def _analyse(self, request: dict[str, Any], options: Options, result: Path) -> dict[str, Any]:
        weights = serving_weights(self._studies.folder)
        findings = analyze_with(weights, self.scan(request), (self.task,), options.threshold, options.shifts)
        return write_result(findings, self.task, result, options.shifts)

    def _correction(self, request: dict[str, Any]) -> Label | None:
        """With `auto`, a scan that had a label when it was opened gets that, lest the model's result replace it."""
        source = _picked(request, "source", SOURCES)
        if source == "model" or not (source or request.get("reopened")):
            return None
        if "stored" in request:
            owners = [self._studies.labels(request["stored"])]
        else:
            owners = self._studies.with_id(self._worker.submit(lambda: self.scan(request).fingerprint()).result())
        labels = [label for own in owners for label in own.versions(self.task)[-1:]]
        if not labels and source == "correction":
            raise InputError(f"This scan has no {self.task} correction yet: set source to model.")
        return max(labels, key=lambda one: one.entry.record["at"], default=None)


class RibsTask(_Task):
    """The file is the rib label map on the scan's own grid."""

    task = "ribs"

    def __init__(self, studies: Studies, worker: Worker) -> None:
        super().__init__(
            studies,
            worker,
            {"shift_left": SHIFTS, "shift_right": SHIFTS, "top_rib": TOP_RIBS},
            type=InferType.SEGMENTATION,
            labels=LABELS,
            description="Segments every rib in a CT and names it by side and number.",
        )

    def options(self, request: dict[str, Any]) -> Options:
        left, right, top = (
            _shift(request, "shift_left"),
            _shift(request, "shift_right"),
            _picked(request, "top_rib", TOP_RIBS),
        )
        shifts = Shifts(left=left, right=right, top_rib=int(top) if top else None)
        return Options(file_name=f"ribs{_extension(request)}", shifts=shifts)

    def redraw(self, file: Path, result: Path, shifts: Shifts) -> None:
        voxels, grid = read_volume(file)
        write_label_map(shifted_map(voxels, grid, shifts.left, shifts.right), grid, result)


class FracturesTask(_Task):
    """The file is Slicer markups, whatever `result_extension` says: the plugin asks every model for NRRD."""

    task = "fractures"

    def __init__(self, studies: Studies, worker: Worker) -> None:
        super().__init__(
            studies,
            worker,
            {"threshold": default_threshold()},
            type=InferType.DETECTION,
            labels=[],
            description=f"Boxes candidate rib fractures in a CT and names each by its rib. {CAVEAT}",
        )

    def options(self, request: dict[str, Any]) -> Options:
        threshold = checked_threshold(request.get("threshold"))
        return Options(
            file_name=FILES[self.task], threshold=None if threshold == self.config()["threshold"] else threshold
        )


class VertebraeTask(_Task):
    """The file is Slicer markups, as for fractures."""

    task = "vertebrae"

    def __init__(self, studies: Studies, worker: Worker) -> None:
        super().__init__(
            studies,
            worker,
            {"shift_levels": SHIFTS, "top_level": TOP_LEVELS},
            type=InferType.DETECTION,
            labels=[],
            description=f"Six landmarks on each vertebral body in MR, CT or X-ray. {vertebra_finding.CAVEAT}",
        )

    def options(self, request: dict[str, Any]) -> Options:
        return Options(
            file_name=FILES[self.task],
            shifts=Shifts(levels=_shift(request, "shift_levels"), top_level=_picked(request, "top_level", TOP_LEVELS)),
        )

    def redraw(self, file: Path, result: Path, shifts: Shifts) -> None:
        moved = {shifted_level(name, shifts.levels): body for name, body in read_bodies(file).items()}
        write_bodies({name: body for name, body in moved.items() if name}, result, scan_id_in(file), shifts.levels)


class MaskTask(InferTask):
    """Another model's boxes or landmarks, as a label map on the scan's own grid."""

    def __init__(self, model: _Task) -> None:
        super().__init__(
            type=InferType.SEGMENTATION,
            labels=SEGMENTS[model.task],
            dimension=3,
            description=f"The result of {model.task} as segments, for OHIF.",
            config=model.config(),
        )
        self.task, self._model = model.task, model

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        file_name = f"{self.task}_mask{_extension(request)}"
        file, params = self._model(request)
        with _drawing:
            grid = self._model.scan(request).grid
            write_label_map(mask_of(markups := Path(file), grid), grid, result := markups.with_name(file_name))
        return str(result), {**params, "label_names": self.labels}


def _extension(request: dict[str, Any]) -> str:
    if (extension := str(request.get("result_extension") or ".nii.gz")) not in WRITERS:
        raise InputError(f"result_extension must be one of {', '.join(WRITERS)}, got {extension!r}.")
    return extension


def _shift(request: dict[str, Any], key: str) -> int:
    return int(_picked(request, key, SHIFTS) or 0)


def _picked(request: dict[str, Any], key: str, choices: list[str]) -> str | None:
    """None for the first, which is the default."""
    given = str(request.get(key) or choices[0]).strip().lower()
    if (picked := next((one for one in choices if one.lower() in (given, f"+{given}")), None)) is None:
        raise InputError(f"{key} must be one of {', '.join(choices)}.")
    return None if picked == choices[0] else picked

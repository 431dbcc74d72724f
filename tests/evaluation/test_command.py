"""`ribvert evaluate` on imported miniatures. Where the answer must be known, findings stand in for the models."""

import json
import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import nibabel
import numpy as np
import pytest
from PIL import Image

import trained_on
from ribvert.cli import main
from ribvert.errors import InputError
from ribvert.evaluation.curves import reaching, sensitivity_at
from ribvert.evaluation.fractures import ScanScore
from ribvert.evaluation.ribfrac import mask_overlaps
from ribvert.findings import Findings
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.formats.tables import read_table
from ribvert.fractures.finding import Fracture
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume
from ribvert.learning.store import SHIPPED
from ribvert.phantoms.spine import LEVELS
from ribvert.ribs.cage import Rib, RibCage
from ribvert.studies.folder import Studies
from ribvert.studies.origins import Origin, record_origin
from ribvert.vertebrae.finding import SpineFindings, Vertebra
from ribvert.vertebrae.morphometry import deformity

GRID = Grid.upright((100, 40, 40), 1)
POINTS = GRID.to_mm(np.moveaxis(np.indices(GRID.shape), 0, -1))
RIB = Rib(side="left", number=5, centerline=np.array([[-45.0, 0, 0], [45, 0, 0]]))
BAR = (np.abs(POINTS) < (45, 3, 3)).all(axis=-1).astype(np.uint8)


def write_scan(path, number):
    """The stand-in knows a scan by this number."""
    path.parent.mkdir(exist_ok=True)
    write_label_map(np.full(GRID.shape, number, np.int16), GRID, path)


def candidate(x, score):
    box = {"center": np.array([x, 0.0, 0]), "size": np.full(3, 12.0)}
    return Fracture(**box, score=score, type="buckle", rib=RIB, distance_mm=0, sector="lateral")


@pytest.fixture
def site(tmp_path):
    (tmp_path / "studies").mkdir()
    studies, out = Studies(tmp_path / "studies"), tmp_path / "out"

    def evaluate(task, *options):
        return main(
            ["evaluate", task, "--studies", str(studies.folder), "--out", str(out), "--resamples", "20", *options]
        )

    def label(name, task, truth):
        file = tmp_path / ("label.nii.gz" if task == "ribs" else "label.json")
        write_label_map(truth, GRID, file) if task == "ribs" else write_bodies(truth, file)
        studies.labels(name).add(task, file, "sent", file, {"by": "test"})

    def figures(group="all"):
        rows = read_table(out / "figures.csv", ["figure"])
        return {row["figure"]: float(row["value"] or "nan") for row in rows if row["group"] == group}

    def left_out():
        return {row["scan"]: row["reason"] for row in read_table(out / "left_out.csv", ["scan"])}

    return SimpleNamespace(studies=studies, out=out, evaluate=evaluate, label=label, figures=figures, left_out=left_out)


@pytest.fixture
def model(monkeypatch):
    """`finds` has the fields of each scan's findings, or an error to raise, and `calls` gets each scan that is run."""
    model = SimpleNamespace(finds={}, calls=[])

    def analyze_with(weights, scan, tasks, threshold):
        model.calls.append(number := int(scan.voxels[0, 0, 0]))
        if isinstance(found := model.finds.get(number, {}), BaseException):
            raise found
        return Findings(tasks=tasks, scan_id="", grid=scan.grid, **found)

    monkeypatch.setattr("ribvert.scoring.run.analyze_with", analyze_with)
    return model


def cage(label_map, *ribs):
    return {"cage": RibCage(ribs=ribs, numbering="both", label_map=label_map, grid=GRID)}


def test_from_a_ribfrac_download_to_a_curve_and_a_submission(site, model, tmp_path):
    balls = sum(at * (np.linalg.norm(POINTS - (x, 0, 0), axis=-1) <= 6) for at, x in ((1, -30), (2, 0)))
    for number in (1, 421, 422, 501):
        write_scan(tmp_path / "src" / f"RibFrac{number}-image.nii.gz", number)
        if number < 500:
            mask = (balls * (number != 422)).astype(np.uint8)
            write_label_map(mask, GRID, tmp_path / "src" / f"RibFrac{number}-label.nii.gz")
    (tmp_path / "src" / "ribfrac-val-info.csv").write_text(
        "public_id,label_id,label_code\nRibFrac421,1,3\nRibFrac421,2,-1"
    )
    assert main(["import", "ribfrac", str(tmp_path / "src"), "--studies", str(site.studies.folder)]) == 0
    site.label("RibFrac421", "ribs", np.where(POINTS[..., 0] < -15, 5, 6).astype(np.uint8) * BAR)
    model.finds = {
        421: {"fractures": (candidate(-30, 0.9), candidate(30, 0.8), candidate(2, 0.7))},
        422: {"near_misses": (candidate(0, 0.75),)},
        501: {"fractures": (candidate(0, 0.6),)},
    }

    assert site.evaluate("fractures") == 0
    figures = site.figures()
    for rule in ("RibFrac's rule", "boxes"):  # half are found at 0.5 false a scan, and all from 1
        assert figures[f"FROC score by {rule}, %"] == 90
        assert figures[f"Found at 1 false a scan by {rule}, buckle, %"] == 100
    assert (figures["Right rib, %"], figures["False a scan at the default"]) == (50, 1)
    assert site.left_out() == {"RibFrac1": "It is in no official validation or test split."}
    assert Image.open(site.out / "froc.png").width > 500
    rows = (site.out / "submission-test" / "ribfrac-pred.csv").read_text().replace('"', "").split()
    assert rows == ["public_id,label_id,confidence,label_code", "RibFrac501,0,0,0", "RibFrac501,1,0.6,3"]
    ids = np.asanyarray(nibabel.load(site.out / "submission-validation" / "RibFrac421.nii.gz").dataobj)
    assert (ids.dtype, ids.shape, ids[[20, 80, 52], 20, 20].tolist()) == (np.uint8, GRID.shape, [1, 2, 3])

    assert site.evaluate("fractures", "--split", "test") == 0
    assert sorted(model.calls) == [421, 422, 501]
    assert not [*site.out.glob("froc*"), *site.out.glob("submission-validation*")]


def test_a_perfect_submission_of_the_real_label_volumes_scores_1(shared_data):
    counts = []
    for path in (shared_data / "ribfrac-reference" / "labels").iterdir():
        truth, _ = read_volume(path)
        found = np.where(truth, truth.max() + 1 - truth, 0)  # its ids need not be the label's
        score = ScanScore.of(mask_overlaps(truth, found), [candidate(0, 1.0) for _ in range(found.max())])
        counts.append((truth.max(), *(reaching([one.score for one in own]) for own in (score.hits, score.false))))
    true, hits, false = map(np.array, zip(*counts, strict=True))
    assert true.sum() == 32
    assert sensitivity_at(true, hits, false).tolist() == [1] * 5


@pytest.fixture
def chests(site):
    def add(*names):
        for number, name in enumerate(names, start=1):
            write_scan(site.studies.folder / f"{name}.nii.gz", number)
            site.label(name, "ribs", 5 * BAR)

    return add


def test_rib_figures_and_scans_that_fail(site, model, chests, tmp_path, capsys):
    chests("a", "b", "c", "d")
    (site.studies.folder / "unlabelled.nii.gz").write_text("never read")
    beside = Rib(side="left", number=5, centerline=np.add(RIB.centerline, (0, 1, 0)))
    np.savez(lines := tmp_path / "lines.npz", rib_left_5=RIB.centerline)
    origin = Origin(collection="ribseg", public_id="a", centrelines_file=lines)
    record_origin(site.studies.labels("a"), "ribs", origin)
    model.finds = {1: cage(5 * np.roll(BAR, 1, axis=1), beside), 2: InputError("It is upside down."), 3: MemoryError()}
    model.finds[4] = KeyboardInterrupt()
    assert site.evaluate("ribs") == 130

    model.finds[4] = cage(5 * BAR, RIB)
    assert site.evaluate("ribs") == 2
    assert model.calls == [1, 2, 3, 4, 3, 4]
    assert site.left_out().keys() == {"unlabelled", "c"}
    assert "Nothing counts as found in b: It is upside down." in capsys.readouterr().out
    assert site.figures()["Label accuracy of intermediate ribs, %"] == pytest.approx(200 / 3, abs=1e-3)
    assert (site.figures("ribseg")["Dice"], site.figures("ribseg")["Centreline distance, mm"]) == (0.8333, 1)
    assert site.figures("others")["Centreline distance, mm"] < 1


def test_no_patient_that_the_weights_or_their_parents_trained_on(site, model, chests, tmp_path, monkeypatch):
    monkeypatch.setattr("ribvert.evaluation.plots.by_number", lambda *_: None)  # most of the time
    chests("017_visit1", "017_visit2", "018", "LIDC-IDRI-0001_thin", "019")
    shutil.copy(site.studies.folder / "019.nii.gz", site.studies.folder / "copy.nii.gz")
    site.label("copy", "ribs", 5 * BAR)
    for parent, name, patient in ((0, "017_visit1", "017"), (0, "018", "018"), (1, "019", "019")):
        item = {"scan": name, "scan_id": site.studies.scans.identity(name).scan_id, "version": 1, "patient": [patient]}
        details = {"training": [item], "validation": []}
        site.studies.versions("ribs").add(SHIPPED / "ribs", parent=parent, promoted=True, details=details)

    def scored(*options):
        assert site.evaluate("ribs", "--resamples", "0", *options) == 0
        return [row["scan"] for row in read_table(site.out / "scans.csv", ["scan"])]

    assert scored() == ["018"]
    assert scored("--weights", "0") == ["017_visit1", "017_visit2", "018", "019"]
    shutil.copytree(SHIPPED / "ribs", tmp_path / "own", ignore=shutil.ignore_patterns("trained_on.json"))
    assert len(scored("--weights", str(tmp_path / "own"))) == 5
    assert "some of their patients may be here" in (site.out / "summary.md").read_text()
    shutil.copytree(site.studies.versions("ribs").weights(3).folder, tmp_path / "0001")  # where its parent would be
    (groups := tmp_path / "groups.csv").write_text("scan,group\n18,thin\n019,thin")
    assert scored("--weights", str(tmp_path / "0001"), "--groups", str(groups)) == ["017_visit1", "017_visit2", "018"]
    assert "some of their patients may be here" in (summary := (site.out / "summary.md").read_text())
    assert "no scan has: 1, such as '18'" in summary
    groups.write_text("scan,group\n018,thin\n018,thick")
    assert site.evaluate("ribs", "--groups", str(groups)) == 2


@pytest.mark.parametrize(("stop", "code"), [(KeyboardInterrupt(), 130), (PermissionError(13, "In use"), 2)])
def test_no_submission_outlives_a_run_that_stopped_while_writing(site, model, monkeypatch, stop, code):
    write_scan(site.studies.folder / "RibFrac501-image.nii.gz", 1)
    with monkeypatch.context() as patch:
        patch.setattr("ribvert.scoring.report.Report.write", Mock(side_effect=stop))
        assert site.evaluate("fractures") == code
    (site.studies.folder / "RibFrac501-image.nii.gz").rename(site.studies.folder / "RibFrac502-image.nii.gz")
    assert site.evaluate("fractures") == 0
    assert [one.name for one in site.out.glob("submission/*.gz")] == ["RibFrac502.nii.gz"]


def test_fractures_are_always_sought_down_to_the_default(site, monkeypatch):
    write_scan(site.studies.folder / "RibFrac501-image.nii.gz", 1)
    monkeypatch.setattr("ribvert.scoring.run.analyze_with", model := Mock(side_effect=InputError("No ribs.")))
    assert site.evaluate("fractures", "--fracture-threshold", "1") == 0
    assert model.call_args.args[-1] == float(read_table(site.out / "scans.csv", [])[0]["threshold"]) < 1


def test_the_shipped_lists_name_the_recipes_patients():
    for folder, names in trained_on.patients().items():
        assert json.loads((folder / "trained_on.json").read_text())["patients"] == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "No scan is left"),
        (("--weights", "7"), "no version 7"),
        (("--weights", "nowhere"), "needs a weights.safetensors"),
        (("--resamples", "-1"), "cannot be -1"),
        (("--fracture-threshold", "0"), "from 0.2 to 1"),
        (("--out", "studies"), "holds other files"),
    ],
)
def test_refusals(site, options, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert site.evaluate("ribs", *options) == 2
    assert message in capsys.readouterr().err


def test_vertebra_figures_in_a_volume(site, model):
    def body(at, front_mm=10.0):
        heights = (front_mm, 10, 10)
        plates = [[(0, y, -12 * at + up * h / 2) for y, h in zip((-6, 0, 6), heights, strict=True)] for up in (1, -1)]
        return np.reshape(plates, (6, 3))

    write_scan(site.studies.folder / "spine.nii.gz", 1)
    site.label("spine", "vertebrae", {"L1": body(0), "L2": body(1, 7), "L3": body(2), "L4": body(3)})
    centroids = {"L1": [0, 0, 3], "L3": [0, 0, -24]}
    origin = Origin(
        collection="verse", public_id="spine", centroids=centroids, grades={"L1": 0, "L2": 3}, shapes={"L2": "crush"}
    )
    record_origin(site.studies.labels("spine"), "vertebrae", origin)
    bodies = [("L1", 0.9, body(0)), ("L2", 0.8, body(1, 7.7)), (None, 0.7, body(1.5)), ("L4", 0.6, body(2))]
    found = [
        Vertebra(level=level, score=score, landmarks=at, deformity=deformity(at, [])) for level, score, at in bodies
    ]
    model.finds = {1: {"spine": SpineFindings(vertebrae=tuple(found))}}

    assert site.evaluate("vertebrae") == 0
    expected = {
        "Found at IoU 0.7, %": 75,
        "Precision at IoU 0.7, %": 75,
        "Right level, %": 50,
        "Average precision at IoU 0.7": (1 + 1 + 3 / 4) / 4,
        "VerSe's identification rate, %": 50,
        "Identified centroids' distance, mm": 3,
        "Height error, %": 10 / 9,
        "Landmark error, mm": 0.7 / 18,
        "AUC for wedge loss of 25%": 1,
        "AUC for readers' grade 2 or more": 1,
        "AUC for readers' crush": 0.5,
    }
    assert {name: site.figures()[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    rows = read_table(site.out / "confusion.csv", ["deformity"])
    mild = [(row["deformity"], row["true_grade"]) for row in rows if row["given_1"] == "1"]
    assert mild == [("wedge", "2"), ("graded", "2"), ("readers", "3")]


def test_scans_with_no_landmarks_count_by_their_centroids(site, model):
    for number, name in enumerate(("neck", "emptied"), start=1):
        write_scan(site.studies.folder / f"{name}.nii.gz", number)
    origin = Origin(collection="verse", public_id="neck", centroids={"C2": [0, 0, 0]})
    record_origin(site.studies.labels("neck"), "vertebrae", origin)
    site.label("emptied", "vertebrae", {})
    assert site.evaluate("vertebrae") == 0
    assert site.figures() == {"VerSe's identification rate, %": 0}
    assert not site.left_out()


def test_the_shipped_vertebra_weights_on_two_pictures(site, spine_picture):
    pixels, landmarks = spine_picture
    for name, cut in (("first", 0), ("second", 9)):
        Image.fromarray(pixels[:, cut:]).save(site.studies.folder / f"{name}.png")
        points = site.studies.scans.read(name).grid.to_mm(np.pad(landmarks - (cut, 0), ((0, 0), (0, 0), (0, 1))))
        site.label(name, "vertebrae", dict(zip((*LEVELS, "S1"), points, strict=True)))
    assert site.evaluate("vertebrae") == 0
    figures = site.figures()
    assert figures["Right level, %"] == 100
    assert figures["Landmark error, px"] < 2
    assert figures["Lordosis L1-S1 error, degrees"] < 4
    assert {one.stem for one in site.out.glob("*.png")} == {"precision_recall", "roc", "confusion", "lordosis"}

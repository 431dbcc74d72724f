"""Data that many tests share. The session's phantoms are read-only: copy their voxels before changing them."""

from pathlib import Path

import numpy as np
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from xdist.scheduler import LoadFileScheduling

import chromium
from phantoms import chest_phantom, spine_phantom
from ribvert.fractures.simulation.breaks import fracture
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan

# What takes over half a minute, longest first. The rest follows, and is short enough to let the workers end together.
# Each row goes to one worker, so that the shared server, its replies and `broken_chest` are made once.
SLOW = (
    ("tests/server/", "tests/fractures/test_pipeline.py", "tests/test_analyze.py"),
    "tests/archive/",
    "tests/review/",
    "tests/ribs/test_real_scans.py",
    "tests/ribs/test_pipeline.py",
    "tests/studies/test_rounds.py",
    "tests/vertebrae/test_real_scans.py",
    "tests/vertebrae/test_pipeline.py",
    "tests/test_wheel.py",
    "tests/vertebrae/test_network.py",
    "tests/ribs/test_network.py",
)


def row_of(nodeid):
    return next((row for row, paths in enumerate(SLOW) if nodeid.startswith(paths)), len(SLOW))


class SlowFirst(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return f"row {row}" if (row := row_of(nodeid)) < len(SLOW) else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    if config.option.dist != "loadfile":
        return None
    config.option.loadscopereorder = False  # by number of tests, which would put a few long ones last
    return SlowFirst(config, log)


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: row_of(item.nodeid))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public scans in ../shared/data, beside the checkout")
    return folder


@pytest.fixture(scope="module")
def browser(request):
    if not chromium.PROGRAM:
        pytest.skip("needs Chromium on the PATH")
    with chromium.chromium(webgl=getattr(request.module, "WEBGL", False)) as running:
        yield running


@pytest.fixture
def visit(browser):
    """A function that opens an address. The test fails if a page has an error, shows an alert or asks another site."""
    faults, context = [], browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(60_000)

    def open_page(address, size=(1366, 768)):
        page, own = context.new_page(), address if address.startswith("file:") else "/".join(address.split("/")[:3])

        def answer(dialog):
            if dialog.type == "alert":
                faults.append(f"alert: {dialog.message}")
            dialog.accept(getattr(page, "answer", ""))

        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.on("dialog", answer)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text[:200]))
        page.on(
            "request", lambda request: request.url.startswith((own, "data:", "blob:")) or faults.append(request.url)
        )
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def chest():
    """A whole chest at 2 mm: `.scan`, and the true `.cage`."""
    phantom = chest_phantom(seed=0)
    phantom.scan.voxels.flags.writeable = phantom.cage.label_map.flags.writeable = False
    return phantom


@pytest.fixture(scope="session")
def broken_chest():
    """A chest at 1.25 mm with three simulated fractures, and the centre of each by its rib's name."""
    phantom, random = chest_phantom(seed=1, spacing_mm=1.25), np.random.default_rng(0)
    subject, names = Subject.of(phantom.scan, phantom.cage), [rib.name for rib in phantom.cage.ribs]
    breaks = {"rib_left_5": (150, "displaced"), "rib_left_6": (160, "offset"), "rib_right_8": (110, "offset")}
    truth = {name: fracture(subject, names.index(name), *how, random).center for name, how in breaks.items()}
    subject.voxels.flags.writeable = False
    return subject.scan, truth


@pytest.fixture(scope="session")
def spine():
    """A lumbar column with a wedged L2: `.scan`, `.label_map` and the true `.landmarks`."""
    phantom = spine_phantom(seed=0, wedges={"L2": 0.3})
    phantom.scan.voxels.flags.writeable = phantom.label_map.flags.writeable = False
    return phantom


@pytest.fixture(scope="session")
def spine_picture():
    """The middle slice of such a column, as 8-bit rows of 0.6 mm pixels, and its landmarks from L1 to S1."""
    phantom = spine_phantom(seed=0, spacing_mm=(0.9, 0.6, 0.6), wedges={"L2": 0.3})
    voxels, grid = phantom.scan.voxels, phantom.scan.grid
    pixels = np.interp(voxels[len(voxels) // 2].T[::-1], (-250, 1000), (0, 255)).astype(np.uint8)
    pixels.flags.writeable = False
    return pixels, grid.to_index(phantom.bodies)[..., 1:] * (1, -1) + (0, len(pixels) - 1)


@pytest.fixture(scope="session")
def small_ct(chest):
    """A few thousand voxels of the chest, with a different size and spacing on each axis."""
    voxels = np.asfortranarray(chest.scan.voxels[::5, ::4, 100:130])
    voxels.flags.writeable = False
    return Scan(voxels=voxels, grid=Grid.upright(voxels.shape, (10, 8, 2), (5, -30, -400)))


@pytest.fixture(scope="session")
def dicom_slices():
    """A function from a scan to one dataset for each slice, stored unsigned as most scanners do."""

    def build(scan, series_number=2):
        uid, grid = generate_uid(), scan.grid
        slices = []
        for k in range(grid.shape[2]):
            one = Dataset()
            one.file_meta = FileMetaDataset()
            one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
            one.SOPClassUID, one.SOPInstanceUID = CTImageStorage, generate_uid()
            one.PatientName, one.Modality, one.ImageType = "Doe^Jane", "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
            one.SeriesInstanceUID, one.SeriesNumber, one.InstanceNumber = uid, series_number, k + 1
            one.ImagePositionPatient = grid.to_mm((0, 0, k)).round(5).tolist()
            one.ImageOrientationPatient = grid.directions[:, :2].T.ravel().round(8).tolist()
            one.PixelSpacing = grid.spacing_mm[1::-1].round(6).tolist()
            one.Columns, one.Rows = grid.shape[:2]
            one.SamplesPerPixel, one.PhotometricInterpretation = 1, "MONOCHROME2"
            one.BitsAllocated, one.BitsStored, one.HighBit, one.PixelRepresentation = 16, 16, 15, 0
            one.RescaleSlope, one.RescaleIntercept = 1, -1024
            one.PixelData = (scan.voxels[:, :, k].T.astype(int) + 1024).astype("<u2").tobytes()
            slices.append(one)
        return slices

    return build


@pytest.fixture(scope="session")
def write_dicom():
    """A function that saves datasets into a folder, under names that say nothing about their order."""

    def write(slices, folder):
        folder.mkdir(parents=True, exist_ok=True)
        first = len(list(folder.iterdir()))
        for number, one in zip(np.random.default_rng(0).permutation(len(slices)), slices, strict=True):
            one.save_as(folder / f"IM{first + number}", enforce_file_format=True)
        return folder

    return write

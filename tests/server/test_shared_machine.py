"""A server for other machines, on a small disk of its own and in a network with loopback alone."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image

import orthanc
from live_server import live_server
from ribvert.errors import InputError
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.server.login import login_is_needed
from ribvert.studies.folder import Studies
from ribvert.studies.users import Users

BIN = Path(sys.executable).parent
PATIENT, LOGIN = "Doe_Jane", ("Zoë", "päss word:12")
ON_A_SMALL_DISK = 'mount -t tmpfs -o size=6m none "$0" && cp -r "$0-seed/." "$0" && exec "$@"'


@pytest.fixture(scope="module")
def home(tmp_path_factory, spine_picture):
    if not orthanc.is_isolated():
        pytest.skip("it listens on every interface, so it needs the network that `make test` makes")
    home = tmp_path_factory.mktemp("shared")
    for folder in ("studies", "studies-seed", "app"):
        (home / folder).mkdir()
    shutil.copy(Path(__file__).parents[2] / "apps" / "ribvert" / "main.py", home / "app")
    Image.fromarray(spine_picture[0]).save(home / "studies-seed" / f"{PATIENT}.png")
    add = [BIN / "ribvert", "users", "add", LOGIN[0], "--studies", home / "studies-seed"]
    subprocess.run(add, input=f"{LOGIN[1]}\r\n".encode(), check=True)
    points = np.pad(spine_picture[1], ((0, 0), (0, 0), (0, 1)))
    write_bodies({"L1": points[0], "L2": points[1]}, home / f"{PATIENT}.json")
    return home


@pytest.fixture(scope="module")
def shared(home):
    """Through upstream's own command, with its access log turned on."""
    start = [sys.executable, "-m", "monailabel.main", "start_server", "--app", home / "app", "--access_log"]
    start += ["--studies", home / "studies", "--host", "0.0.0.0", "--conf", "work_ahead", "off"]
    mounted = ["unshare", "--mount", "sh", "-c", ON_A_SMALL_DISK, home / "studies", *start]
    with live_server(mounted, home / "console.log") as running:
        yield running


@pytest.fixture
def disk(shared, home):
    return Path(f"/proc/{shared.process.pid}/root{home}/studies")


@pytest.fixture
def annotator(shared, plugin, tmp_path):
    """Logged in as the plugin does it."""
    client = plugin["MONAILabelClient"](shared.url, str(tmp_path), "someone else")
    assert client.auth_enabled()
    assert not client.auth_valid_token()
    client.update_auth(client.auth_token(*LOGIN))
    assert client.auth_valid_token()
    return client


def test_other_machines_are_not_served_without_a_login(tmp_path):
    assert not login_is_needed("127.0.0.1", Users(tmp_path), has_another=False)
    assert not login_is_needed("0.0.0.0", Users(tmp_path), has_another=True)
    with pytest.raises(InputError, match="needs a login"):
        login_is_needed("0.0.0.0", Users(tmp_path), has_another=False)


def test_nothing_is_open_without_the_password(shared):
    for path in ("", "info/", "worklist/", "ohif/", "proxy/dicom/qido/studies", f"datastore/image?image={PATIENT}"):
        for login in (None, (LOGIN[0].encode(), b"wrong"), (b"nobody", LOGIN[1].encode())):
            assert requests.get(f"{shared.url}/{path}", auth=login).status_code == 401


def test_slicer_logs_in_and_its_labels_bear_the_users_name(shared, annotator, home):
    assert annotator.next_sample("first", {})["id"] == PATIENT
    # The plugin sends no login with this one request.
    assert requests.get(f"{shared.url}/datastore/image?image={PATIENT}").content.startswith(b"\x89PNG")
    assert requests.get(f"{shared.url}/datastore/image?image=other").status_code == 401
    assert annotator.infer("vertebrae", PATIENT, {})[1]["vertebrae"]
    assert annotator.save_label(PATIENT, str(home / f"{PATIENT}.json"))["stored"]["vertebrae"]["by"] == LOGIN[0]


def test_a_browser_logs_in(shared, browser):
    context = browser.new_context(http_credentials=dict(zip(("username", "password"), LOGIN, strict=True)))
    (page := context.new_page()).goto(shared.url)
    assert page.locator("#scans a").first.inner_text() == PATIENT


def test_a_full_disk_is_named_and_loses_nothing(annotator, refusal, disk, home, tmp_path):
    def stored():
        return {path: path.read_bytes() for path in (disk / "labels").rglob("*") if path.is_file()}

    before, label, scan = stored(), str(home / f"{PATIENT}.json"), tmp_path / f"{PATIENT}.nii"
    write_label_map(np.ones((100, 100, 100), np.int16), Grid.upright((100, 100, 100), 2), scan)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(7_000_000))
    assert "No space left" in refusal(annotator.save_label, PATIENT, label, status=507)
    assert "No space left" in refusal(annotator.upload_image, str(scan), "new", status=507)
    assert "No space left" in refusal(annotator.next_sample, "labelled", {}, status=507)
    assert (annotator.info()["datastore"]["completed"], stored()) == (1, before)
    (disk / "filler").unlink()
    assert annotator.save_label(PATIENT, label)["stored"]["vertebrae"]["version"] == 2


def test_a_spoilt_list_of_users_lets_nobody_in_and_says_why(shared, disk):
    whole = (file := disk / "users.json").read_bytes()
    file.write_bytes(whole + b",")
    reply = requests.get(f"{shared.url}/info/", auth=tuple(one.encode() for one in LOGIN))
    file.write_bytes(whole)
    assert (reply.status_code, "users.json is not valid JSON" in reply.json()["detail"]) == (500, True)


def test_no_log_holds_a_patients_name(shared, annotator, refusal, disk, home, dicom_slices, write_dicom):
    slices = dicom_slices(Scan(voxels=np.zeros((8, 8, 8), np.int16), grid=Grid.upright((8, 8, 8), 2)))
    with pytest.warns(UserWarning, match=PATIENT):
        slices[0].SeriesInstanceUID = slices[0].StudyDate = PATIENT
    archive = shutil.make_archive(home / PATIENT, "zip", write_dicom(slices, home / "series"))
    session = annotator.create_session(str(disk / f"{PATIENT}.png"))["session_id"]
    annotator.upload_image(archive, f"{PATIENT} CT")
    refusal(annotator.infer, "ribs", PATIENT, {}, session_id=session)
    (record,) = disk.glob(f"labels/scans/{PATIENT}@*/vertebrae/0001/record.json")
    record.write_text(json.dumps({"by": "", "sent": "", "at": PATIENT}))
    reply = requests.get(
        f"{shared.url}/datastore/label/info?label={PATIENT}&tag=vertebrae&version=1",
        auth=tuple(one.encode() for one in LOGIN),
    )
    assert reply.json()["detail"].startswith("ribvert failed on this request (ValueError)")
    for log in (home / "console.log", home / "app" / "logs" / "app.log"):
        assert ("Traceback" in log.read_text(), "Doe" in log.read_text()) == (True, False)


def test_removing_the_last_user_lets_nobody_in(tmp_path):
    users = Users(Studies(tmp_path).folder)
    with pytest.raises(InputError, match="at least 10"):
        users.add("Ann", "short")
    users.add("Ann", "a long password")
    assert users.admits("Ann", "a long password")
    assert "long password" not in (tmp_path / "users.json").read_text()
    users.remove("Ann")
    assert (users.are_required, users.admits("Ann", "a long password"), users.admits("", "")) == (True, False, False)

"""Archives that behave unlike Orthanc, as a small server on loopback plays them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from pydicom.dataset import Dataset

from orthanc import encoded
from ribvert.archive import catalogue
from ribvert.archive.client import Archive
from ribvert.archive.home import folder_of, tie
from ribvert.errors import ArchiveError, InputError
from ribvert.studies.folder import Studies
from to_archive import ct_series


def row(**values):
    (one := Dataset()).update(values)
    return one.to_json_dict()


SERIES = [
    row(SeriesInstanceUID=f"1.2.{at}", StudyInstanceUID="1.1", Modality="CT", NumberOfSeriesRelatedInstances=40)
    for at in range(7)
]


@pytest.fixture
def mock(tmp_path):
    """Its `answer` is set to a function from a path, a query and headers to a status and a body."""
    own = SimpleNamespace(stop=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            address = urlsplit(self.path)
            status, body = own.answer(address.path, dict(parse_qsl(address.query)), self.headers)
            is_dicom = isinstance(body, bytes) and body.startswith(b"--edge")
            self.send_response(status)
            self.send_header(
                "Content-Type", "multipart/related; boundary=edge" if is_dicom else "application/dicom+json"
            )
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        own.url = f"http://127.0.0.1:{server.server_port}/web"
        tie(tmp_path, own.url)
        own.studies = Studies(tmp_path)
        yield own
        own.stop.set()
        server.shutdown()


def names(mock):
    mock.studies.remote.refresh()
    return sorted(mock.studies.scans.places())


@pytest.mark.parametrize("empty", [(204, b""), (200, b""), (200, []), (200, None)])
@pytest.mark.parametrize("page", [3, 100, None])
def test_every_page_is_read_once(mock, page, empty):
    def answer(_path, query, _headers):
        found = SERIES[int(query["offset"]) :][:page] if page else SERIES  # the last knows no pages
        return (200, found) if found and query["Modality"] == "CT" else empty

    mock.answer = answer
    assert names(mock) == [f"1.2.{at}" for at in range(7)]


def test_a_listing_stops_at_its_limit_and_lasts_while_the_archive_is_down(mock, monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_SERIES", 4)
    mock.answer = lambda *_: (200, SERIES)
    assert (len(names(mock)), mock.studies.remote.catalogue.is_cut) == (4, True)
    mock.answer = lambda *_: (502, b"")
    with pytest.raises(ArchiveError, match="HTTP 502"):
        names(mock)
    assert len(Studies(mock.studies.folder).scans.places()) == 4


def test_one_broken_series_leaves_the_rest_listed_and_a_labelled_one_outlives_the_archives_copy(mock):
    short = row(SeriesInstanceUID="1.3", StudyInstanceUID="1.1", Modality="CT", NumberOfSeriesRelatedInstances=2)
    mock.answer = lambda path, *_: (404, b"") if path.endswith("instances") else (200, [short, *SERIES])
    assert len(names(mock)) == 7
    (mock.studies.folder / "labels" / "scans" / "1.2.3@0").mkdir(parents=True)
    mock.answer = lambda *_: (204, b"")
    assert names(mock) == ["1.2.3"]


def test_a_token_is_read_from_its_file_for_each_request(mock, monkeypatch, tmp_path):
    monkeypatch.setenv("RIBVERT_DICOMWEB_TOKEN_FILE", str(file := tmp_path / ".token"))
    mock.answer = lambda _path, _query, headers: (
        (200, SERIES) if headers["Authorization"] == "Bearer new" else (401, b"")
    )
    with pytest.raises(ArchiveError, match="token cannot be read"):
        names(mock)
    file.write_text("expired")
    with pytest.raises(ArchiveError, match="refuses the server's login"):
        names(mock)
    file.write_text("\ufeffnew\r\n", encoding="utf-8")
    assert len(names(mock)) == 7


def test_a_silent_archive_and_a_login_page_are_named(mock, monkeypatch):
    mock.answer = lambda *_: (200, b"<html>Sign in</html>")
    with pytest.raises(ArchiveError, match="not DICOMweb"):
        names(mock)
    monkeypatch.setenv("MONAI_LABEL_DICOMWEB_PROXY_TIMEOUT", "0.1")
    mock.answer = lambda *_: (mock.stop.wait(), (204, b""))[1]
    with pytest.raises(ArchiveError, match="did not answer in time"):
        names(mock)


def test_a_series_of_unstated_length_comes_as_it_is_stored_and_never_in_part(mock, small_ct):
    images = ct_series(small_ct, "small")
    name, sent = images[0].SeriesInstanceUID, images[:-1]

    def answer(path, _query, headers):
        if path.endswith("/series"):
            return 200, [row(SeriesInstanceUID=name, StudyInstanceUID="1.1", Modality="CT")]
        if path.endswith("/instances"):
            return 200, [row(SOPInstanceUID=one.SOPInstanceUID) for one in images]
        parts = (b"--edge\r\nContent-Type: application/dicom\r\n\r\n" + encoded(one) + b"\r\n" for one in sent)
        return (200, b"".join(parts) + b"--edge--") if "transfer-syntax=*" in headers["Accept"] else (406, b"")

    mock.answer = answer
    with pytest.raises(ArchiveError, match="sent 29 of the series' 30 images"):
        mock.studies.scans.identity(name)
    sent = images
    assert np.array_equal(mock.studies.scans.read(name).voxels, small_ct.voxels)


def test_an_instance_that_the_archive_turns_down_is_not_saved(mock, small_ct):
    (failed := Dataset()).FailureReason = 42752
    mock.answer = lambda *_: (202, row(FailedSOPSequence=[failed]))
    with pytest.raises(ArchiveError, match="would not store it"):
        Archive(mock.url).store(ct_series(small_ct, "small")[:1])


def test_a_login_in_the_address_is_used_and_not_kept(mock, monkeypatch, tmp_path):
    for name in ("USERNAME", "PASSWORD"):
        monkeypatch.setenv(f"RIBVERT_DICOMWEB_{name}", "")
    address = mock.url.replace("//", "//ann:s%40cret@") + "/"
    tie(tmp_path, address)
    assert (folder_of(address), "cret" in (tmp_path / "archive.json").read_text()) == (folder_of(mock.url), False)
    mock.answer = lambda _path, _query, headers: (200, SERIES * (headers["Authorization"] == "Basic YW5uOnNAY3JldA=="))
    assert len(names(mock)) == 7
    for mistyped in ("http://host:port/web", "https://ann:2024/Winter@127.0.0.1/web"):
        with pytest.raises(InputError, match="DICOMweb root"):
            folder_of(mistyped)

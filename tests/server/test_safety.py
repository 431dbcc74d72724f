"""What a server started with no options lets in."""

import http.client
import json
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import requests
import SimpleITK as sitk
from starlette.requests import HTTPConnection

import ribvert
from ribvert.cli import main
from ribvert.errors import InputError
from ribvert.server.conf import checked_conf
from ribvert.server.guard import Guard


def test_listens_on_loopback_only(server):
    assert [address for address, _ in server.listeners] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:{port}"}, 200),
        ({"Host": "[::1]:{port}"}, 200),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Host": "other.example:{port}"}, 403),
        ({"Host": "other.example:{port}", "Origin": "http://other.example:{port}"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_other_web_pages_are_refused(server, headers, status):
    headers = {name: value.format(port=server.listeners[0][1]) for name, value in headers.items()}
    assert requests.get(f"{server.url}/info/", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("local_only", "host", "allowed"),
    [
        (True, "127.0.0.1", False),
        (False, "192.0.2.7:8000", True),
        (False, "Ward.example:8000", True),
        (False, "other.example:8000", False),
    ],
)
def test_other_machines_need_an_explicit_host(local_only, host, allowed):
    scope = {"type": "http", "method": "GET", "path": "/info/", "query_string": b"", "server": ("192.0.2.7", 8000)}
    request = HTTPConnection({**scope, "headers": [(b"host", host.encode())]})
    assert (Guard(None, hosts=["ward.example"], local_only=local_only).refusal(request) is None) == allowed


@pytest.mark.parametrize(
    "route",
    [
        "POST /reload",
        "PUT /model/ribs",
        "POST /infer/wsi/ribs?image=a",
        "POST /batch/infer/ribs",
        "POST /scoring/",
        "GET /logs/",
        "GET /proxy/dicom/studies",
        "GET /datastore/dataset",
        "DELETE /datastore/image?id=a",
        "DELETE /datastore/label?id=a&tag=final",
        "PUT /session/?uncompress=true",
    ],
)
def test_unneeded_routes_are_closed(server, route):
    method, path = route.split()
    assert requests.request(method, server.url + path).status_code == 403


def test_the_home_page_is_ours(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert "ribvert worklist" in requests.get(server.url, headers=link).text


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(server):
    connection = http.client.HTTPConnection(*server.listeners[0])
    connection.request("PUT", "/datastore/", headers={"Content-Length": str(17 * 10**9)})
    assert (reply := connection.getresponse()).status == 413
    assert "limit of 16,000 MB" in reply.read().decode()
    assert requests.post(f"{server.url}/activelearning/first", data=iter([bytes(700_000)] * 3)).status_code == 413


def test_a_malformed_request_gets_one_sentence(server):
    reply = requests.post(f"{server.url}/infer/ribs?image=a&output=dicom")
    assert reply.json()["detail"].startswith("The request's 'output' cannot be used: Input should be 'all'")
    assert "'label' cannot be used" in requests.put(f"{server.url}/datastore/label?image=a").json()["detail"]


def test_no_weights_are_unpickled():
    source = "".join(path.read_text() for path in Path(ribvert.__file__).parent.rglob("*.py"))
    assert not re.search(r"pickle(?!=False)|(?<![.\w])torch\.(jit\.)?load\(", source)


def test_clients_cannot_name_paths(server, studies, small_ct, tmp_path):
    outside = tmp_path / "outside.nii.gz"
    sitk.WriteImage(small_ct, outside)
    url = f"{server.url}/infer/ribs"
    assert requests.post(url, params={"image": str(outside)}).status_code == 404
    assert requests.post(url, params={"session_id": "../sessions"}).status_code == 404
    assert requests.get(f"{server.url}/datastore/image", params={"image": str(outside)}).status_code == 404

    params = {"image": str(outside), "scratch": str(tmp_path), "save_label": True, "label_tag": "../escaped"}
    assert requests.post(url, params={"image": "broken"}, data={"params": json.dumps(params)}).status_code == 422
    assert requests.post(url, params={"image": "a"}, data={"params": json.dumps(params)}).ok
    assert list(tmp_path.iterdir()) == [outside]
    assert not (studies / "escaped").exists()


@pytest.mark.parametrize("name", ["../escaped", "..\\escaped", ".escaped", "escaped\0", "escaped" * 40])
def test_names_cannot_leave_the_studies_folder(server, studies, name):
    scan = ("scan.nii.gz", (studies / "a.nii.gz").read_bytes())
    upload = requests.put(f"{server.url}/datastore/", params={"image": name}, files={"file": scan})
    submit = requests.put(f"{server.url}/datastore/label", params={"image": "a", "tag": name}, files={"label": scan})
    assert (upload.status_code, submit.status_code) == (422, 422)
    assert not any(studies.parent.rglob("*escaped*"))


def test_app_folder_shadows_no_module():
    """MONAI Label puts the folder first on `sys.path` while it loads the app."""
    ours = {path.stem for path in Path(ribvert.__file__).parent.iterdir() if path.is_dir() or path.suffix == ".py"}
    others = sys.stdlib_module_names | packages_distributions().keys()
    assert (ours - {"__pycache__", "__main__"}) & others == set()


def test_serve_refuses_a_mistyped_folder(tmp_path, capsys):
    assert main(["serve", str(tmp_path / "stuides")]) != 0
    assert "stuides does not exist" in capsys.readouterr().err
    assert not (tmp_path / "stuides").exists()


def test_a_mistyped_setting_is_refused():
    assert checked_conf({"approved_only": "On", "models": "all"}).approved_only
    with pytest.raises(InputError, match="no setting 'approved-only'; choose from: approved_only"):
        checked_conf({"approved-only": "true"})


def test_parameters_in_a_json_body_are_not_passed_over(server):
    assert "form field" in requests.post(f"{server.url}/infer/ribs?image=a", json={"shift_left": 1}).json()["detail"]

"""Searching, fetching and storing over DICOMweb. Every failure is an `ArchiveError` that names its cause."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import requests
from dicomweb_client import DICOMwebClient
from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset

from ribvert.errors import ArchiveError, SeriesError
from ribvert.imaging.dicom.files import DAMAGE

PAGE = 200  # the most that some archives allow
CONNECT_S, READ_S = 5.0, 30.0
JSON = "application/dicom+json"
# Uncompressed, which the standard obliges an archive to offer, or else as it is stored.
ENCODINGS = ("1.2.840.10008.1.2.1", "*")
NO_LOGIN, DOWN = (401, 403), (502, 503, 504)
HURRIED_S = 3.0
_patience_s: ContextVar[float | None] = ContextVar("patience", default=None)
Match = dict[str, Any]  # DICOM JSON


def values(match: Match, keyword: str) -> list[Any]:
    return list(match.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or ())


def text(match: Match, keyword: str) -> str:
    return str(next(iter(values(match, keyword)), None) or "").strip()


def setting(name: str) -> str:
    """From the environment: ours, or MONAI Label's under its old name or its new one."""
    prefixes = ("RIBVERT_DICOMWEB", "MONAI_LABEL_DICOMWEB", "MONAI_LABEL_DATASTORE")
    return next(filter(None, (os.environ.get(f"{prefix}_{name}") for prefix in prefixes)), "")


class Archive:
    def __init__(self, address: str) -> None:
        self.address = address
        prefixes = {
            service: os.environ.get(f"MONAI_LABEL_{service.upper()}_PREFIX") for service in ("qido", "wado", "stow")
        }
        self._roots = {service: f"{address}/{prefix or ''}".rstrip("/") for service, prefix in prefixes.items()}
        self.session = _Session()

    def url(self, service: str, path: str) -> str:
        return f"{self._roots[service]}/{path}"

    def search(self, path: str, key: str, fields: Sequence[str], **query: Any) -> Iterator[Match]:
        """Each match once by its `key`. An archive may cut pages shorter than asked, or not know of pages."""
        seen, offset = set[str](), 0
        while True:
            page = self._json(
                self.url("qido", path), {**query, "includefield": fields, "limit": PAGE, "offset": offset}
            )
            if not (new := {text(one, key): one for one in page if text(one, key) not in seen}):
                return
            yield from new.values()
            seen, offset = seen | new.keys(), offset + len(page)

    def headers(self, study: str, series: str) -> list[Match]:
        return self._json(self.url("wado", f"studies/{study}/series/{series}/metadata"), {})

    def download(self, study: str, series: str, folder: Path) -> int:
        """One file for each instance, and their number."""
        for encoding in ENCODINGS:
            try:
                with explained():
                    count = 0
                    for count, one in enumerate(
                        self._client("wado").iter_series(study, series, (("application/dicom", encoding),)), start=1
                    ):
                        one.save_as(folder / f"{count}.dcm")
                return count
            except ArchiveError as error:
                if encoding == ENCODINGS[-1] or isinstance(error.__cause__, requests.Timeout):
                    raise
        raise AssertionError

    def store(self, datasets: Sequence[Dataset]) -> None:
        with explained():
            reply = self._client("stow").store_instances(datasets)
        if failed := reply.get("FailedSOPSequence"):
            raise ArchiveError(f"The archive would not store it (failure reason {failed[0].get('FailureReason')}).")

    def _client(self, service: str) -> DICOMwebClient:
        chunk_size = 1 << (40 if service == "stow" else 22)  # not every archive takes a request in chunks
        client = DICOMwebClient(self._roots[service], self.session, chunk_size=chunk_size, permissive_uid=True)
        client.set_http_retry_params(retry=False)
        return client

    def _json(self, url: str, query: Mapping[str, Any]) -> list[Match]:
        with explained():
            reply = self.session.get(url, params=query, headers={"Accept": JSON})
            reply.raise_for_status()
            matches = json.loads(reply.content.strip() or "[]") or []
            if not isinstance(matches, list) or not all(isinstance(one, dict) for one in matches):
                raise ValueError("not DICOM JSON")
            return matches


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options["timeout"] = _patience_s.get() or (CONNECT_S, float(setting("PROXY_TIMEOUT") or READ_S))
        reply = super().send(request, **options)
        if reply.status_code in NO_LOGIN:
            reply.raise_for_status()
        return reply

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        # The DICOMweb client's own Host lacks the port.
        request.headers = {key: value for key, value in request.headers.items() if key != "Host"}
        if token := _token():
            request.auth = _Bearer(token)
        elif name := setting("USERNAME"):
            request.auth = requests.auth.HTTPBasicAuth(name.encode(), setting("PASSWORD").encode())
        return super().prepare_request(request)


def _token() -> str:
    """Its file is read each time, as tokens expire."""
    try:
        return (Path(file).read_text("utf-8-sig") if (file := setting("TOKEN_FILE")) else setting("TOKEN")).strip()
    except (OSError, ValueError) as error:
        raise ArchiveError("The file with the archive's token cannot be read.") from error


class _Bearer(requests.auth.AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


@contextmanager
def hurried() -> Iterator[None]:
    """For a question that can go unanswered."""
    before = _patience_s.set(HURRIED_S)
    try:
        yield
    finally:
        _patience_s.reset(before)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        is_up = error.response is not None and error.response.status_code not in (*NO_LOGIN, *DOWN)
        raise (SeriesError if is_up else ArchiveError)(_cause(error)) from error
    except OSError:  # of our own disk
        raise
    except DAMAGE as error:
        raise ArchiveError("The archive's reply is cut short or not DICOMweb: check its address.") from error


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "The archive's certificate is not trusted: name its authority's file in REQUESTS_CA_BUNDLE."
    if isinstance(error, requests.Timeout):
        return "The archive did not answer in time."
    if error.response is None:
        return "The archive cannot be reached."
    if (status := error.response.status_code) in NO_LOGIN:
        rights = ", and that it may store" * (error.response.request.method == "POST")
        return f"The archive refuses the server's login (HTTP {status}): check its password or token{rights}."
    return f"The archive answered with an error (HTTP {status}){': check its address' * (status == 404)}."

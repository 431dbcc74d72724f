"""OHIF's way to the archive, with the server's login. Corrections that it stores become labels on the way."""

import re
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydicom.dataset import Dataset
from requests_toolbelt.multipart import decoder
from starlette.background import BackgroundTask

from ribvert.archive.catalogue import UID
from ribvert.archive.client import JSON, Archive, explained
from ribvert.errors import InputError, NotFoundError
from ribvert.formats.dicom.seg_reader import referenced_series
from ribvert.server.routes.common import AS_ANNOTATOR, App, Scratch, author, new_router
from ribvert.studies.segs import author_of, deflate, is_confirmed, is_correction, open_dicom
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission

LEVEL = "(studies|series|instances)"
# With no other path, nobody can reach the archive's own interface through it.
READABLE = re.compile(
    rf"({LEVEL}/{UID}/)*({LEVEL}(/{UID})?|metadata|(frames/[0-9,]+/)?(rendered|thumbnail)|frames/[0-9,]+|bulk(data)?[\w/-]*)"
)
# Whatever the archive sends, the browser neither runs it nor keeps it.
HEADERS = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
CHUNK_BYTES = 1 << 20

router = new_router()


def _archive(app: App) -> Archive:
    if not app.folder.remote:
        raise NotFoundError("OHIF needs an archive: start the server with a DICOMweb address as its studies.")
    archive: Archive = app.folder.remote.archive
    return archive


async def _body(request: Request) -> bytes:
    return await request.body()


def _parts(request: Request, body: Annotated[bytes, Depends(_body)]) -> list[bytes]:
    try:
        parts = decoder.MultipartDecoder(body, request.headers.get("content-type", "")).parts
    except (
        decoder.NonMultipartContentTypeException,
        decoder.ImproperBodyPartContentException,
        AttributeError,
    ) as error:
        raise InputError("DICOM is stored as multipart/related.") from error
    return [one.content for one in parts]


OwnArchive = Annotated[Archive, Depends(_archive)]


@router.get("/proxy/dicom/{service}/{path:path}")
def read(archive: OwnArchive, request: Request, service: str, path: str) -> StreamingResponse:
    if not READABLE.fullmatch(path):
        raise NotFoundError("That is no DICOMweb search or retrieval.")
    url = archive.url("wado" if path.endswith("metadata") else service, path)
    with explained():
        wanted = {"Accept": request.headers.get("accept", JSON)}
        reply = archive.session.get(url, params=request.url.query, headers=wanted, stream=True)
    kept = {key: reply.headers[key] for key in ("Content-Type", "Warning") if key in reply.headers}
    content = reply.iter_content(CHUNK_BYTES)
    return StreamingResponse(content, reply.status_code, kept | HEADERS, background=BackgroundTask(reply.close))


@router.post("/proxy/dicom/{service}/studies", dependencies=AS_ANNOTATOR)
@router.post("/proxy/dicom/{service}/studies/{study}", dependencies=AS_ANNOTATOR)
def store(
    app: App, request: Request, archive: OwnArchive, scratch: Scratch, parts: Annotated[list[bytes], Depends(_parts)]
) -> Any:
    reply, labels = Dataset(), []
    reply.ReferencedSOPSequence = []
    for part in parts:
        (file := Path(scratch, "sent.dcm")).write_bytes(part)
        dataset = open_dicom(file)
        if is_correction(dataset) and (name := referenced_series(dataset)):
            deflate(file)
            stored = submit(
                app.folder,
                Submission(
                    scan=name, file=file, by=author(request, author_of(dataset)), confirmed=is_confirmed(dataset)
                ),
            )
            app.worklist.submitted(name)
            labels += [f"{task}, version {one.version}, {one.state}" for task, one in stored.items()]
        else:
            archive.store([dataset])
        reply.ReferencedSOPSequence.append(own := Dataset())
        own.ReferencedSOPClassUID, own.ReferencedSOPInstanceUID = (
            dataset.get("SOPClassUID"),
            dataset.get("SOPInstanceUID"),
        )
    return JSONResponse(reply.to_json_dict(), headers={"X-Labels": "; ".join(labels)}, media_type=JSON)

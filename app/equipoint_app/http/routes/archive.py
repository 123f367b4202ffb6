"""A whole sample in one file, as the Python client reads it."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from equipoint.io import archives
from equipoint_app.http.parameters import SampleId
from equipoint_app.http.service import service_of
from equipoint_worker.store.blobs import PIECE, Blob
from equipoint_worker.store.samples import finished

MEDIA_TYPE = "application/octet-stream"

router = APIRouter(tags=["points"])


@router.get(
    "/samples/{id}/archive",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}},
)
def get_archive(request: Request, id: SampleId) -> Response:
    """Give a finished sample with its recipe, quality and training record, as the NPZ file of `equipoint.load`."""
    store = service_of(request).store
    record = finished(id, store.record(id))
    with ExitStack() as stack:
        file = stack.enter_context(SpooledTemporaryFile(16 * PIECE))
        rules = archives.rules_in_file(record.n, Blob(store.redis, record.blob).rules)
        archives.write(file, store.about(id), store.arrays(record, without=rules), rules)
        owner = stack.pop_all()

    def pieces() -> Iterator[bytes]:
        with owner:
            file.seek(0)
            while piece := file.read(PIECE):
                yield piece

    headers = {"Content-Length": str(file.tell()), "Content-Disposition": f'attachment; filename="{id}.npz"'}
    return StreamingResponse(pieces(), headers=headers, media_type=MEDIA_TYPE)

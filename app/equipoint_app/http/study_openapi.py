"""The raw bodies, media types and examples of the calls on studies. In order, the examples make one study's life."""

from equipoint.studies.requests import (
    ClaimRequest,
    ModelRequest,
    NextRequest,
    RenewalRequest,
    ResultsRequest,
    StudyChanges,
    StudyRequest,
)
from equipoint_app.http import openapi
from equipoint_app.http.openapi import BINARY, Responses, body_of
from equipoint_app.study_schemas import PredictBody, StudyView
from equipoint_app.tasks.study_starts import id_for_name

FILE_TYPE = openapi.MEDIA_TYPES["npz"]
EXAMPLE_NAME = "example"
EXAMPLE_ID = id_for_name(EXAMPLE_NAME)
BODY_MODELS = (
    StudyRequest,
    StudyChanges,
    ResultsRequest,
    NextRequest,
    ClaimRequest,
    RenewalRequest,
    ModelRequest,
    PredictBody,
)

QUEUED: Responses = {
    202: {"model": StudyView, "description": "The job has not ended.", "headers": openapi.QUEUED[202]["headers"]}
}
FILE: Responses = {200: {"content": {FILE_TYPE: BINARY}}}
RUNS: Responses = {200: {"content": openapi.POINTS[200]["content"]}}

STUDY = body_of(StudyRequest, {"mean": {"name": EXAMPLE_NAME, **openapi.EXAMPLE, "goal": {"tolerance": 0.05}}})
CHANGES = body_of(StudyChanges, {"labels": {"labels": ["draft"]}})
IMPORT = {"requestBody": {"required": True, "content": {FILE_TYPE: BINARY}}}
RESULTS = body_of(
    ResultsRequest,
    {
        "records": {"values": [{"run": 1, "yield": 1.2}, {"run": 4, "yield": None, "reason": "the mesh folded"}]},
        "named lists": {"values": {"run": [2, 3], "yield": [0.7, 1.9]}},
    },
    "run,yield\n5,1.1\n6,0.4\n7,1.6\n8,0.9\n",
)
NEXT = body_of(NextRequest, {"two": {"n": 2}})
CLAIM = body_of(ClaimRequest, {"two": {"n": 2, "holder": "node-1", "seconds": 60}})
RENEWAL = body_of(RenewalRequest, {"two": {"runs": [9, 10], "holder": "node-1", "seconds": 60}})
MODEL = body_of(ModelRequest, {"versions": {"digests": {"solver": "4.2", "mesh": "fine"}}})
PREDICT = body_of(PredictBody, {"rows": {"points": [[0.5, 0.5]]}}, "x1,x2\n0.5,0.5\n")

"""A call whose response is lost is retried, and takes effect once."""

import pytest

import equipoint
from equipoint.errors import NotFound
from tests.support.http_proxy import HttpProxy


@pytest.fixture
def proxy(service):
    with HttpProxy(service.url) as running:
        yield running
        assert running.dropped_count > 0
        assert running.drop_target is None


@pytest.fixture
def client(proxy):
    with equipoint.Client(proxy.url) as opened:
        yield opened


@pytest.fixture
def study(client, tmp_path):
    return client.study(str(tmp_path), d=2, n=16, effort="none")


def test_a_retried_claim_gives_the_same_runs(proxy, study):
    proxy.drop_next_response("POST", "/claim")
    batches = []
    while runs := study.ask(4, lease=600, max_runs=16):
        batches.append(runs.numbers[0])
        study.tell(runs, runs.points[:, 0])
    assert (batches, study.counts.done) == ([1, 5, 9, 13], 16)


def test_retried_changes_take_effect_once(proxy, study):
    proxy.drop_next_response("POST", "/results")
    study.tell([{"x1": 0.5, "x2": 0.5, "a": 1.0, "b": 2.0}], add=True)
    proxy.drop_next_response("POST", "/next")
    assert study.next(2).numbers.tolist() == [18, 19]
    proxy.drop_next_response("PATCH")
    study.update(rename={"a": "b", "b": "a"})
    proxy.drop_next_response("DELETE")
    assert study.remove([1, 2]).total == 17
    assert (study.runs("done").results["a"].tolist(), proxy.dropped_count) == ([2.0], 4)


def test_a_retried_deletion_succeeds_and_a_new_one_finds_nothing(proxy, client, study):
    sample_id = client.import_sample([[0.123], [0.654]]).id
    for delete, resource_id in ((client.delete_study, study.id), (client.delete, sample_id)):
        proxy.drop_next_response("DELETE")
        delete(resource_id)
        with pytest.raises(NotFound):
            delete(resource_id)

"""Leases on pending or failed runs, which keep two callers from computing the same run."""

from equipoint.studies import idempotency
from equipoint.studies.records import GRACE_SUFFIX, Run
from equipoint.studies.requests import ClaimRequest, LeaseRequest, RenewalRequest
from equipoint.studies.snapshots import check_started
from equipoint.studies.storage import Change, Reading, all_runs


def claim_runs(reading: Reading, request: ClaimRequest, key: str | None) -> tuple[Change | None, list[Run]]:
    """With the idempotency `key` of an earlier claim, renew and return its runs that the holder still has."""
    check_started(reading.record)
    now, request_body = reading.now(), request.model_dump()
    if (numbers := idempotency.find_response(reading, "claim", key, request_body)) is not None:
        return _renew_held_runs(reading, request, numbers)
    if request.status == "pending":
        available = reading.runs(sorted(reading.unleased(now, request.n)))
    else:
        available = [run for run in all_runs(reading) if run.status == "failed" and run.leased_until <= now]
        available = available[: request.n]
    if not request.seconds or not available:  # without a lease, an expired one stays its holder's to renew
        return None, available

    # A lease also expires during an outage. This claim shows that the study is reachable, so the grace starts now.
    runs, extended = [], []
    for run in available:
        if request.grace and run.holder and not run.holder.endswith(GRACE_SUFFIX):
            extended.append(run._replace(holder=run.holder + GRACE_SUFFIX, leased_until=now + request.grace))
        else:
            runs.append(run)
    change = Change(reading.record, extended + _assign_leases(runs, request, now))
    return idempotency.add_response(change, "claim", key, request_body, [run.number for run in runs]), runs


def renew_runs(reading: Reading, request: RenewalRequest) -> tuple[Change | None, list[int]]:
    """Return the runs that were still the holder's. One whose lease has expired is, until another claims it."""
    change, runs = _renew_held_runs(reading, request, sorted(set(request.runs)))
    return change, [run.number for run in runs]


def _renew_held_runs(reading: Reading, request: LeaseRequest, numbers: list[int]) -> tuple[Change | None, list[Run]]:
    runs = [run for run in reading.runs(numbers) if run.is_held_by(request.holder)]
    return Change(reading.record, _assign_leases(runs, request, reading.now())) if runs else None, runs


def _assign_leases(runs: list[Run], request: LeaseRequest, now: float) -> list[Run]:
    holder, until = (request.holder, now + request.seconds) if request.seconds else (None, 0)
    return [run._replace(holder=holder, leased_until=until) for run in runs]

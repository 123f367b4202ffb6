"""One tree of exceptions, shared by the library, the service and the client.

`status` is the HTTP status that the service answers with.
"""


class EquipointError(Exception):
    """`detail` names the cause and what to try; `field` and `position` say where in the request it lies."""

    status = 500

    def __init__(self, detail: str, field: str | None = None, position: int | None = None) -> None:
        super().__init__(detail, field, position)
        self.detail, self.field, self.position = detail, field, position

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}" if self.field else self.detail


class InvalidInput(EquipointError, ValueError):
    """A request, formula or file that makes no sense."""

    status = 422


class LimitExceeded(InvalidInput):
    """Input past a stated limit."""


class Unauthorized(EquipointError):
    """A missing or unknown API key."""

    status = 401


class Forbidden(EquipointError):
    """A call that this key or host may not make."""

    status = 403


class NotFound(EquipointError):
    """No such sample."""

    status = 404


class Conflict(EquipointError):
    """The sample is not in a state that allows the call."""

    status = 409


class Cancelled(Conflict):
    """The job was cancelled before it finished."""


class Timeout(Conflict):
    """A client's `timeout` passed before the job ended. The job goes on, and the same call picks it up again."""


class QueueFull(EquipointError):
    """Too many jobs are waiting."""

    status = 429


class Unavailable(EquipointError):
    """Redis or the service is out of reach."""

    status = 503


class StoreFull(EquipointError):
    """The store has no room for the sample."""

    status = 507


class TrainingFailed(EquipointError):
    """Training ended without a set."""

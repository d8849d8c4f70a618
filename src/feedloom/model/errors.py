"""What can go wrong, in terms that a caller can act on."""


class Problem(Exception):
    """A refusal whose message is fit to show to whoever asked."""

    status = 400
    retry_after = 0

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail, field)
        self.detail, self.field = detail, field

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}" if self.field else self.detail


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Gone(Problem):
    status = 410


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class TooMany(Problem):
    status = 429

    def __init__(self, detail: str, retry_after: int) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class Unavailable(Problem):
    """A back end is down or overloaded. The same call may work later."""

    status = 503
    retry_after = 1


class Refused(Problem):
    """A command cannot run with these settings or this data."""

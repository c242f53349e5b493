"""Any exception as an answer in the one error shape."""

import logging

from msgspec.json import encode
from starlette.exceptions import HTTPException
from starlette.responses import Response

from nightrun.model.errors import BadInput
from nightrun.model.values import clean_text
from nightrun.operations.routes import ERRORS, Error

log = logging.getLogger("nightrun")

JSON = "application/json"
_MESSAGE_LENGTH = 20_000


class TooLarge(BadInput):
    """A request's body is past its limit."""


def status_of(error: Exception) -> tuple[int, Error]:
    """What nobody foresaw is logged, and the caller learns nothing of it."""
    if isinstance(error, HTTPException):
        listed = "GET /api/v1/openapi.json lists what there is."
        if error.status_code == 405:
            return 405, Error("method_not_allowed", f"This path does not take that method. {listed}")
        return 404, Error("not_found", f"There is nothing at this path. {listed}")
    for kind, status, code in ((TooLarge, 413, "too_large"), *ERRORS):
        if isinstance(error, kind):
            return status, Error(code, clean_text(str(error), _MESSAGE_LENGTH))
    log.error("A request failed.", exc_info=error)
    return 500, Error("internal", "nightrun has a fault. The instance's log has the details.")


def error_response(error: Exception) -> Response:
    status, told = status_of(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    return Response(encode(told), status, {"www-authenticate": "Bearer"} if status == 401 else headers, JSON)

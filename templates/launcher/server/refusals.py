"""What a client gets for a Fault."""

from http import HTTPStatus

from starlette.responses import JSONResponse

from launcher.faults import Fault


def response_for(fault: Fault) -> JSONResponse:
    may_pass = fault.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)
    return JSONResponse({"detail": str(fault)}, int(fault.status), {"Retry-After": "5"} if may_pass else None)

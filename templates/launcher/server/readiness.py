"""Answers the readiness probe, whose status is how the operator learns what is wrong with storage."""

import asyncio
import time
from http import HTTPStatus

from starlette.datastructures import Headers

from launcher.faults import Fault
from launcher.server.batches import WAIT_SECONDS
from launcher.server.draining import Draining
from launcher.server.notices import Notices
from launcher.storage.connection import Route

# A new server must name the cause before the kubelet stops reporting its probes.
_FIRST_CONTACT_SECONDS = 20
# More than the probe's failureThreshold.
_PROMPT_FAILURES = 3
_MOST_HOLD_SECONDS = 25


class Readiness:
    def __init__(self, route: Route, draining: Draining, notices: Notices) -> None:
        self._route = route
        self._draining = draining
        self._notices = notices
        self._last_status = 0
        self._repeats = 0

    async def check(self, headers: Headers, is_server_ready: bool) -> str:
        """Raises a Fault, or returns the notices that the reply must carry. is_server_ready is what the makers' own check has said."""
        await self._check_storage(may_hold="x-sketchlog-may-hold" in headers)
        is_kubelet = headers.get("user-agent", "").startswith("kube-probe/")
        return self._notices.take_news() if is_kubelet and is_server_ready else ""

    async def _check_storage(self, may_hold: bool) -> None:
        """The kubelet reports 25 of a pod's failed probes, and then one in five minutes.

        So where the probe allows it, a failure that is no news waits until there is some.
        """
        deadline = time.monotonic() + _MOST_HOLD_SECONDS
        while may_hold and self._is_old_news() and time.monotonic() < deadline and not self._draining.has_begun:
            await asyncio.sleep(0.5)
        fault = self._fault()
        status = fault.status if fault else 0
        if may_hold:
            self._repeats = self._repeats + 1 if status == self._last_status else 1
            self._last_status = status
        if fault:
            raise fault

    def _is_old_news(self) -> bool:
        fault = self._fault()
        return fault is not None and fault.status == self._last_status and self._repeats >= _PROMPT_FAILURES

    def _fault(self) -> Fault | None:
        route = self._route
        problem = route.problem()
        if problem and problem.status == HTTPStatus.TOO_EARLY:  # the server that this one waits for stops only once it is ready
            route.has_worked = True
            return None
        # For as long as a request waits, a restart of storage takes no server out of the Service.
        patience = WAIT_SECONDS if route.has_worked else _FIRST_CONTACT_SECONDS
        if problem and time.monotonic() - problem.since > patience:
            return Fault(problem.message, problem.status)
        if not route.has_worked:
            return Fault(route.why_no_answer(), HTTPStatus.SERVICE_UNAVAILABLE)
        return None

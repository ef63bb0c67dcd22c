"""The server: each call gets a thread, so one that waits holds up no other.

A job ends in the same step of the event loop that writes its answer. So no mail is consumed for an
answer that was never written, and the client's next call finds the acks of the one before.
"""

from __future__ import annotations

import io
import json
import math
import os
import select
import signal
from collections.abc import Callable
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from cyberlegion import __version__
from cyberlegion.commands.call import Call
from cyberlegion.frontends.mcp import tools
from cyberlegion.frontends.mcp.job import Job
from cyberlegion.legion.operations.clients import Client

Context = ServerRequestContext[Any]


def serve(call: Call) -> None:
    """Until the client closes stdin."""
    # Python's own handler would wait for the thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(_Service(call).run)


class _Service:
    def __init__(self, call: Call) -> None:
        self._tools = tools.offered(allow_spawn=call["allow_spawn"])
        self._client = Client(call.cwd, call["space"], call["owner"])
        chosen = {key: call[key] for key in ("owner", "format", "full")}
        chosen["space"] = call["space"] and self._client.root
        self._chosen = {key: value for key, value in chosen.items() if value}
        self._threads = anyio.CapacityLimiter(math.inf)
        self._unwritten: dict[object, Job] = {}

    async def run(self) -> None:
        server: Server[Any] = Server(
            "cyberlegion", version=__version__, on_list_tools=self._list, on_call_tool=self._call
        )
        server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )
        try:
            async with stdio_server(stdout=_Wire(self._written)) as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())
        finally:
            for request in list(self._unwritten):
                self._end(request, written=False)
            self._client.close()

    async def _list(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.describe() for tool in self._tools.values()])

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        job = Job(self._tools, self._chosen, self._client.actor(context.meta or {}))
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_on_cancel, job.interrupter.fire)
                # Not abandoned when cancelled: a wait ends at once, and anything else is seen through.
                result = await anyio.to_thread.run_sync(
                    job.answer, params.name, params.arguments or {}, limiter=self._threads
                )
                group.cancel_scope.cancel()
            await anyio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            self._finish(job, written=False)
            raise
        self._unwritten[context.request_id] = job
        return result

    async def _cancelled(self, context: Context, params: types.CancelledNotificationParams) -> None:
        """For a call that was answered, but whose answer is still on its way to the wire."""
        self._end(params.request_id, written=False)

    def _written(self, line: str, succeeded: bool) -> None:
        if self._unwritten and "method" not in (message := json.loads(line)):
            self._end(message.get("id"), written=succeeded and "result" in message)

    def _end(self, request: object, *, written: bool) -> None:
        if job := self._unwritten.pop(request, None):
            self._finish(job, written=written)

    def _finish(self, job: Job, *, written: bool) -> None:
        job.end(written=written)
        self._client.give_back(job.actor)


class _Wire(anyio.AsyncFile[str]):
    """stdout, kept for the protocol alone. Unlike the SDK's, it reports what became of each line."""

    def __init__(self, report: Callable[[str, bool], None]) -> None:
        super().__init__(io.StringIO())
        self._report = report
        self._descriptor = os.dup(1)
        os.dup2(2, 1)

    async def write(self, line: Any) -> int:
        data = memoryview(line.encode())
        try:
            while data:
                try:
                    data = data[os.write(self._descriptor, data) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [])
        except OSError:
            pass  # The client has left, and the end of stdin will say so.
        self._report(line, not data)
        return len(line)

    async def flush(self) -> None:
        """Nothing is buffered."""


async def _on_cancel(action: Callable[[], None]) -> None:
    try:
        await anyio.sleep_forever()
    finally:
        action()

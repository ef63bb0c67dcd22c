"""Textual's pilot, for tests that are plain functions. The app runs only while a method does."""

import asyncio
import contextlib
import contextvars
import os

from cyberlegion.frontends.top.app import Top
from cyberlegion.frontends.top.jobs import Jobs
from tests.support.waiting import until


class Driver:
    def __init__(self, cli, size=(80, 24), owner=None):
        self._runner = asyncio.Runner()
        self._context = contextvars.copy_context()
        self._stack = contextlib.AsyncExitStack()
        self._jobs = Jobs(os.environ, str(cli.cwd), owner=owner)
        self.app = self._context.run(Top, self._jobs, interval=0.3)
        self.pilot = self.run(self._stack.enter_async_context(self.app.run_test(size=size)))

    def run(self, coroutine):
        return self._runner.run(coroutine, context=self._context)

    def press(self, *keys):
        self.run(self.pilot.press(*keys))

    def lines(self):
        async def draw():
            await self.pilot.pause(0.02)
            return [strip.text for strip in self.app.screen._compositor.render_strips()]

        return self.run(draw())

    def text(self):
        return "\n".join(self.lines())

    def until(self, predicate, what):
        try:
            return until(lambda: predicate(self.text()), what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text()}") from None

    def see(self, *texts):
        self.until(lambda shown: all(text in shown for text in texts), f"the screen to show {texts}")

    def row(self, text):
        return next(line for line in self.lines() if text in line)

    def handles(self):
        return [node.member.unit.handle for node in self.app.board.units.items.values()]

    def select(self, handle):
        self.until(lambda _: handle in self.handles(), f"{handle} to be listed")
        self.press("home", *["down"] * self.handles().index(handle))
        assert handle in self.row("›")

    def stop(self):
        self.run(self._stack.aclose())
        self._jobs.finish()
        self._runner.close()

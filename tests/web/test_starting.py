"""The page during the first start."""

import asyncio
import threading

from playwright.sync_api import expect

from modelsieve.service.backend import Backend
from modelsieve.stats import precompile
from tests.support.page import settle
from tests.support.threaded import ThreadedStack


class Starting(ThreadedStack):
    def wait_for_workers(self, count):
        """It is not to be ready yet."""


def test_the_page_says_what_it_waits_for_and_then_goes_on(page, tmp_path, monkeypatch):
    compiled, stamp = threading.Event(), tmp_path / "compiled"

    async def warm_up(backend):
        while not compiled.is_set():
            await asyncio.sleep(0.02)
        backend.warm.set()

    monkeypatch.setattr(Backend, "_warm_up", warm_up)
    monkeypatch.setattr(precompile, "_stamp", lambda: stamp)
    stamp.write_text("10 of 40")
    with Starting() as stack:
        try:
            assert stack.http.get("/healthz").is_success and stack.http.get("/v1/jobs").is_success
            page.goto(stack.url)
            expect(page.get_by_role("status")).to_contain_text("compiled: 10 of 40 modules")
            expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.25)
            stamp.write_text("a digest")
            expect(page.get_by_role("status")).to_contain_text("being loaded")
        finally:
            compiled.set()
        settle(page)
        expect(page.get_by_text("The service is starting")).to_have_count(0)

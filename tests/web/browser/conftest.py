"""One Chromium for all the tests, servers on loopback, and a watch on everything that the page does."""

import re
import shutil
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pypdfium2
import pytest
import uvicorn
from consults import THREE_OPTIONS
from playwright.sync_api import expect, sync_playwright

from treatwise.web.app import create_app
from treatwise.web.server import listening

AXE = Path(__file__).parents[3] / ".venv/axe/node_modules/axe-core/axe.min.js"
FINDINGS = """async () => (await axe.run({ exclude: [".crowd use"] }, { preload: false, resultTypes: ["violations"] }))
  .violations.map((found) => `${found.impact} ${found.id}: ${found.nodes.map((node) => node.target)}`)"""
STORED = """async () => [localStorage, sessionStorage, document.cookie, location.search, location.hash,
  await indexedDB.databases(), await caches.keys()].map((store) => store.length)"""
expect.set_options(timeout=30_000)


class Visit:
    """The page, in the terms of somebody using it."""

    def __init__(self, page):
        self.page = page

    def settled(self):
        self.page.locator("body[data-state]:not([data-state=working])").wait_for()
        return self.page.locator("body").get_attribute("data-state")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def box(self, label):
        return self.page.get_by_role("textbox", name=label)

    def enter(self, answers):
        """Text goes in a box, and a list holds the label of a button to choose."""
        for label, answer in answers.items():
            if isinstance(answer, list):
                self.page.get_by_role("group", name=label, exact=True).get_by_label(answer[0], exact=True).check()
            else:
                self.page.get_by_role("textbox", name=label, exact=True).fill(answer)
        return self.settled()

    def read_note(self, text):
        self.page.get_by_text("Start from a note", exact=True).click()
        self.box("Paste the note").fill(text)
        self.press("Read the note")
        expect(self.page.locator("#note-status")).to_contain_text("The note gives")

    def ask(self, question):
        self.settled()
        self.box("Your question").fill(question)
        self.page.keyboard.press("Enter")
        reply = self.page.locator(".turn").last
        reply.locator(".calculated").wait_for(state="attached")
        return reply

    def choose(self, label):
        self.page.locator("#choices").get_by_label(label, exact=True).check()

    def record(self):
        self.page.locator("#copy:enabled").wait_for()
        return self.box("Note for the record").input_value()

    def printed(self, paper="A4"):
        """The text of each page."""
        document = pypdfium2.PdfDocument(self.page.pdf(format=paper))
        return [" ".join(page.get_textpage().get_text_bounded().split()) for page in document]


@pytest.fixture(scope="package")
def tab(lacking):
    """One for all the tests, since a new window is the costliest step. Each test's server is a new origin."""
    path = shutil.which("chromium") or lacking("needs chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield launched.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        launched.close()


@contextmanager
def running(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none"))
    with listening("127.0.0.1", 0) as bound:
        thread = threading.Thread(target=server.run, args=([bound],))
        address = f"http://127.0.0.1:{bound.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def visit(tab):
    """Opens a model's page. The test fails if it logs an error, reaches for another origin or stores anything."""
    faults = []

    def opened(model="statin", size=(1024, 768), expected=(), **options):
        address = stack.enter_context(running(create_app(model, **options)))
        tab.goto("about:blank")  # or a late request of the last test's page would count against this one
        watchers = {
            "request": lambda sent: sent.url.startswith(address) or faults.append(sent.url),
            "pageerror": lambda error: faults.append(str(error)),
            "console": lambda said: any(x in said.text for x in expected) or faults.append(said.text),
        }
        for event, watcher in watchers.items():
            tab.on(event, watcher)
            stack.callback(tab.remove_listener, event, watcher)
        tab.route(re.compile(f"^(?!{re.escape(address)})"), lambda route: route.abort())
        stack.callback(tab.unroute_all)
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        tab.goto(address)
        here = Visit(tab)
        if "access" not in options:  # or else the page asks for its token first
            here.settled()
        return here

    with ExitStack() as stack:
        yield opened
        assert not any(tab.evaluate(STORED))
    assert not faults


@pytest.fixture
def joint(visit):
    """Opens the three-option model, or a variant of it, with a patient entered."""

    def entered(model=THREE_OPTIONS, **options):
        here = visit(model, **options)
        answers = {"Stage on the scan": ["Moderate"], "Kind of work": ["Seated"], "Weight": "80", "Frailty": ["No"]}
        assert here.enter(answers | {"An infection in the joint": ["No"]}) == "answered"
        return here

    return entered


@pytest.fixture
def findings(lacking):
    """What axe-core finds wrong with a page as it stands, however minor."""
    source = AXE.read_text(encoding="utf-8") if AXE.exists() else lacking("needs axe-core: run make axe")

    def found(here):
        here.settled()
        if not here.page.evaluate("'axe' in window"):
            here.page.evaluate(source)
        return here.page.evaluate(FINDINGS)

    return found

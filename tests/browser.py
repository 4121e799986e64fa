"""Real Chromium, through Playwright."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import Page, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

COUNT_POINTS = """() => Bokeh.documents.flatMap(document => [...document.all_models])
  .filter(model => model.type == "Plot" || model.type == "Figure")
  .map(plot => plot.renderers.reduce((total, {data_source: {data}}) => total
    + [...(data.y ?? [])].filter(Number.isFinite).length
    + [...(data.image ?? [])].reduce((cells, image) => cells + image.length, 0), 0))"""

IS_DRAWN = """() => window.Bokeh?.documents.length > 0
  && Bokeh.documents.every(document => document.is_idle)"""


@contextmanager
def browser(executable):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=QUIET)
        try:
            yield chromium
        finally:
            chromium.close()


@dataclass
class Visit:
    page: Page
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def plots(self):
        """For each Bokeh figure, once all are drawn, how many finite points it holds."""
        self.page.wait_for_function(IS_DRAWN, timeout=120_000)
        return self.page.evaluate(COUNT_POINTS)


def visit(chromium, url, width=1280):
    """Open a page, and gather its complaints and all that it asks for, itself included."""
    seen = Visit(chromium.new_page(viewport={"width": width, "height": 900}))

    def on_console(message):
        if message.type in ("error", "warning"):
            seen.errors.append(message.text)

    def on_request(request):
        if not request.url.startswith(("data:", "blob:")):
            seen.requests.append(request.url)

    seen.page.on("console", on_console)
    seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
    seen.page.on("request", on_request)
    seen.page.goto(url, timeout=120_000)
    return seen

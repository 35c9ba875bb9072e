"""The demo's time with no kernel compiled yet, and then again.

    python benchmarks/demo.py [docs/report.png]

With a file name, it also photographs the report's answer, chart and main table. That needs
chromium.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import LMCORE, run

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def photograph(report: Path, picture: str) -> None:
    from PIL import Image
    from playwright.sync_api import sync_playwright

    flags = [*OFFLINE, "--disable-gpu", "--disable-quic", "--no-first-run"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1040, "height": 800})
        page.goto(report.as_uri())
        summary = page.locator("#summary").bounding_box()
        top = {"x": 0, "y": 0, "width": 1040, "height": summary["y"] + summary["height"] + 16}
        page.screenshot(path=picture, full_page=True, clip=top)
    Image.open(picture).quantize(method=Image.Quantize.FASTOCTREE).save(picture, optimize=True)


with tempfile.TemporaryDirectory() as folder:
    for cache in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
        os.environ[cache] = str(Path(folder, cache))
    for label in ("First run", "Second run"):
        finished = run(*LMCORE, "demo", Path(folder, "demo"))
        print(f"{label}: {finished}")
    print(finished.output)
    if sys.argv[1:]:
        photograph(Path(folder, "demo", "report.html"), sys.argv[1])

"""Remake docs/report.png from reports/reference: the first screen, and an erratum with its counterexample."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import theorycheck as tc

ROOT = Path(__file__).parents[1]
ERRATUM = "errata.e1-pessimistic-contraction"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "index.html")
        file.write_text(tc.html_report(tc.Record.load(ROOT / "reports/reference")), encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 1000}, offline=True)
        page.goto(f"{file.as_uri()}#claim-{ERRATUM}")
        shots = [page.locator(part).screenshot() for part in ("header", ".claim.current")]
    top, bottom = (Image.open(io.BytesIO(shot)) for shot in shots)
    margin = 20
    size = top.width + 2 * margin, top.height + bottom.height + 2 * margin
    picture = Image.new("RGB", size, top.getpixel((0, 0)))
    picture.paste(top, (margin, 0))
    picture.paste(bottom, (margin, top.height + margin))
    picture.save(ROOT / "docs/report.png", optimize=True)


if __name__ == "__main__":
    main()

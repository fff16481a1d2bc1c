"""Opens ringsim's pages in headless Chromium, and collects what is wrong with them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

# The body of a script that finds faults. A trial adds its own lines, which push to `faults`.
COMMON = """
  const faults = [], all = selector => [...document.querySelectorAll(selector)];
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(n => n / 255)
      .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const paper = light(getComputedStyle(document.querySelector('.scroll')).backgroundColor);
  const contrast = colour => Math.max(light(colour) / paper, paper / light(colour));
  const dark = matchMedia('(prefers-color-scheme: dark)').matches;
  if ((paper < 0.5) != dark) faults.push('wrong scheme');
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
  if (all('script, img, i').length) faults.push('text became markup');
  for (const text of all('p, td, td *, th, h2, dd, label, small'))
    if (contrast(getComputedStyle(text).color) < 4.5) faults.push('faint: ' + text.textContent);
  for (const chart of all('svg')) {
    const box = chart.getBoundingClientRect(), scale = box.width / chart.viewBox.baseVal.width;
    for (const text of chart.querySelectorAll('text')) {
      const at = text.getBoundingClientRect(), style = getComputedStyle(text);
      if (parseFloat(style.fontSize) * scale < 9) faults.push('tiny: ' + text.textContent);
      if (contrast(style.fill) < 4.5) faults.push('faint: ' + text.textContent);
      if (at.left < box.left || at.right > box.right) faults.push('cut off: ' + text.textContent);
    }
  }
"""


class Browser:
    """Counts any error, dialog or request as a fault."""

    def __init__(self, chromium: Any) -> None:
        self.chromium = chromium
        self.faults: list[str] = []

    def visit(self, path: Path, **options: Any) -> Any:
        page, url = self.chromium.new_page(**options), path.resolve().as_uri()
        fault = self.faults.append

        def dismiss(dialog: Any) -> None:
            fault("a script ran")
            dialog.dismiss()

        page.on("console", lambda message: fault(f"console: {message.text}"))
        page.on("pageerror", lambda error: fault(f"error: {error}"))
        page.on("dialog", dismiss)
        page.on("request", lambda it: None if it.url == url else fault(f"request: {it.url}"))
        page.goto(url)
        return page

    def views(self, path: Path, own_checks: str = "") -> Iterator[Any]:
        """Yields the page narrow and wide, light and dark, then checks and photographs each."""
        for width in (360, 1360):
            for scheme in ("light", "dark"):
                viewport = {"width": width, "height": 900}
                page = self.visit(path, viewport=viewport, color_scheme=scheme)
                yield page
                name = f"{path.stem}-{width}-{scheme}"
                found = page.evaluate(f"() => {{ {COMMON} {own_checks} return faults; }}")
                self.faults += [f"{name}: {fault}" for fault in found]
                page.screenshot(path=f"{os.environ['SHOTS']}/{name}.png", full_page=True)
                page.close()


@contextmanager
def browser() -> Iterator[Browser]:
    """A browser whose faults, at the end, are printed and set the exit status."""
    with sync_playwright() as playwright:
        opened = Browser(playwright.chromium.launch(executable_path=shutil.which("chromium")))
        yield opened
    print("\n".join(opened.faults) or "the page is sound at 360 and 1360 pixels, light and dark")
    sys.exit(bool(opened.faults))

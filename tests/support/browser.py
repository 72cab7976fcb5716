"""The HTML report in headless Chromium, driven by real clicks and keys."""

import re
from pathlib import Path

WIDE, NARROW = 1280, 390

# Whether all of an element's height, and its start, can be seen: not clipped, and under nothing.
IN_VIEW = """(element) => {
    const { left, top, bottom } = element.getBoundingClientRect();
    const at = (y) => document.elementFromPoint(left + 3, y);
    const owner = element.closest("[role=row]") ?? element;
    return [top + 1, bottom - 1].every((y) => owner.contains(at(y)));
}"""


class ReportPage:
    """A selector is CSS, and `text` picks the first match that has just that text."""

    def __init__(self, page, folder: Path):
        self.page, self.folder, self.errors, self.opened = page, folder, [], 0
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda message: self.errors.append(message.text))
        page.on("dialog", lambda dialog: self.errors.append(dialog.message) or dialog.dismiss())
        page.set_default_timeout(30_000)

    def open(self, document, fragment="", width=WIDE):
        self.opened += 1
        file = self.folder / f"{self.opened}.html"
        file.write_text(document, "utf-8")
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(f"{file.as_uri()}#{fragment}")

    def _on(self, selector, text, function):
        find = """[...document.querySelectorAll(selector)]
            .find((it) => text === null || (it.ariaLabel ?? it.textContent) === text)"""
        return self.page.evaluate(f"([selector, text]) => ({function})({find})", [selector, text])

    def box(self, selector, text=None):
        return self._on(selector, text, "(it) => it.getBoundingClientRect().toJSON()")

    def style(self, selector, name, text=None):
        return self._on(selector, text, f"(it) => getComputedStyle(it).{name}")

    def in_view(self, selector, text=None):
        return self._on(selector, text, IN_VIEW)

    def point(self, selector, text=None):
        box = self.box(selector, text)
        return box["left"] + min(box["width"] / 2, 20), box["top"] + box["height"] / 2

    def click(self, selector, text=None):
        self.page.mouse.click(*self.point(selector, text))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def scroll(self, selector, top):
        painted = "new Promise((done) => it.addEventListener('scroll', done, { once: true }))"
        self._on(
            selector, None, f"(it) => {{ it.scrollTop = {top}; return {painted}.then(() => 0); }}"
        )

    def texts(self, selector):
        return self.page.evaluate(
            "(all) => [...document.querySelectorAll(all)].map((it) => it.textContent)", selector
        )

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def rows(self, grid):
        """Those that are drawn, by the titles of their columns."""
        titles = self.texts(f"{grid} [role=columnheader]")
        cells = self.texts(f"{grid} [role=gridcell]")
        return [
            dict(zip(titles, cells[at : at + len(titles)], strict=True))
            for at in range(0, len(cells), len(titles))
        ]

    def column(self, grid, title):
        return [row[title] for row in self.rows(grid)]

    def frames(self):
        """The name and the width in percent of each frame that is drawn."""
        found = self.page.evaluate(
            """() => [...document.querySelectorAll(".frame")]
                .map((it) => [it.ariaLabel, parseFloat(it.style.width)])"""
        )
        return [(name, round(width, 1)) for name, width in found]

    def cursor(self):
        """The id of what has the focus, and what a screen reader would take to be current in it."""
        return self.page.evaluate(
            """() => { const { id, ariaActiveDescendantElement: it } = document.activeElement;
                return [id, it?.ariaLabel ?? it?.firstChild.textContent]; }"""
        )

    def marked_line(self):
        """There must be just one, and it must be in view."""
        assert self.in_view("#source .marked .number")
        return int(self.text("#source .marked .number"))


def number(text):
    return float(re.search(r"[\d.,]+", text)[0].replace(",", ""))

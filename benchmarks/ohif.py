"""An annotator's hands in the bundled OHIF. The tests use it too."""

from collections.abc import Sequence

from playwright.sync_api import Locator, Page, expect

PATIENCE_MS = 120_000
IS_LOADED = """() => {
  const volumes = window.cornerstone?.cache.getVolumes().filter((one) => one.loadStatus) ?? [];
  return volumes.length && volumes.every((one) => one.loadStatus.loaded);
}"""
FORGET = "import('/ohif/ribvert/server.js').then(({ tell }) => tell(''))"
# Brings a point into one viewport's plane, and gives its place on the screen. The mouse knows only whole
# pixels, of about 2 mm here, so the view is panned to put the point on one.
LOOK_AT = """([id, point]) => {
  const viewport = services.cornerstoneViewportService.getCornerstoneViewport(id);
  viewport.jumpToWorld(point);
  const [x, y] = viewport.worldToCanvas(point), { left, top } = viewport.element.getBoundingClientRect();
  const at = [left + x, top + y];
  viewport.setPan(viewport.getPan().map((pan, axis) => pan + Math.round(at[axis]) - at[axis]));
  viewport.render();
  return at.map(Math.round);
}"""


class Viewer:
    def __init__(self, page: Page) -> None:
        self.page, self.message = page, page.locator("#ribvert-message")
        page.set_default_timeout(PATIENCE_MS)
        page.wait_for_function(IS_LOADED)
        page.evaluate("document.querySelector('[data-cy=confirm-and-hide-button]')?.click()")

    def run(self, model: str) -> str:
        """What the panel then says."""
        self.panel()
        self.page.select_option(".modelSelector select", model)
        return self._said_after(".modelSelector button", "Running")

    def save(self) -> str:
        self.panel()
        return self._said_after("#ribvert-save button", "Saving")

    def panel(self) -> None:
        self.page.click("[data-cy=monailabel-btn]")
        self.page.wait_for_selector(".modelSelector button")

    def paint(self, segment: str, point: Sequence[float], view: str = "mpr-axial") -> None:
        """One dab of the brush."""
        self._row(segment).click()
        self.page.click("[data-cy=Brush]")
        x, y = self.page.evaluate(LOOK_AT, [view, [float(one) for one in point]])
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + 0.1, y)
        self.page.wait_for_timeout(500)  # the viewer waits to see whether it is a double click
        self.page.mouse.up()

    def delete(self, segment: str) -> None:
        self._row(segment).hover()
        self._row(segment).locator("xpath=ancestor::div[.//button][1]").get_by_role("button").last.click()
        self.page.get_by_role("menuitem", name="Delete").click()

    def export(self) -> str:
        """Through OHIF's own menu."""
        self.page.click("[data-cy*=panelSegmentation]")
        self.page.locator("[role=combobox]").locator("xpath=preceding::button[1]").click()
        self.page.get_by_role("menuitem", name="Export & Download").click()
        self.page.get_by_role("menuitem", name="Export DICOM SEG").click()
        self.page.evaluate(FORGET)
        self.page.get_by_role("button", name="Save", exact=True).click()
        self.panel()
        return self._said("Saving")

    def press(self, button: str) -> None:
        """One of those under Active Learning."""
        self.panel()
        self.page.get_by_text("Active Learning", exact=True).click()
        self.page.get_by_role("button", name=button).click()

    def set_option(self, section: str, name: str, key: str, value: str) -> None:
        self.page.get_by_role("link", name="Options / Configurations").click()
        self.page.select_option("[name=selectSection]", section)
        self.page.select_option("[name=selectName]", name)
        field = self.page.locator(f"#{section}{name}{key}")
        field.select_option(value) if field.locator("option").count() else field.fill(value)
        self.page.get_by_role("button", name="Confirm", exact=True).click()

    def _row(self, segment: str) -> Locator:
        self.page.click("[data-cy*=panelSegmentation]")
        return self.page.get_by_text(segment, exact=True)

    def _said_after(self, button: str, meanwhile: str) -> str:
        self.page.evaluate(FORGET)
        self.page.click(button)
        return self._said(meanwhile)

    def _said(self, meanwhile: str) -> str:
        expect(self.message).not_to_be_empty(timeout=PATIENCE_MS)
        expect(self.message).not_to_contain_text(meanwhile, timeout=PATIENCE_MS)
        return self.message.inner_text()

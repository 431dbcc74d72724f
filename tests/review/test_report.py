"""report.html in Chromium."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

import ribvert
from chromium import settle
from ribvert.cli import main
from ribvert.imaging.geometry import Grid
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.scan import Scan
from ribvert.learning.store import SHIPPED
from ribvert.review.report import write_report

NAME = "<img src=x onerror=alert(1)>"
FLAT_VIEWS = ("axial", "curved", "straight", "unfolded")
BALL_MM = 6


@pytest.fixture(scope="module")
def analysed(broken_chest):
    """The chest with its axes stored in another order and direction, so that a mirrored page would show."""
    scan = flipped(reordered(broken_chest[0], (1, 0, 2)), (1, 2))
    return scan, ribvert.analyze(scan)


@pytest.fixture(scope="module")
def report(analysed, tmp_path_factory):
    write_report(*analysed, path := tmp_path_factory.mktemp("report") / "report.html", f"</script>{NAME}")
    return path.as_uri()


@pytest.fixture
def page(visit, report):
    settle(own := visit(report))
    return own


def position(page):
    return np.array(re.findall(r"-?[\d.]+", page.inner_text("#position")), dtype=float)


def choose(page, rib):
    """By its row in the list."""
    _, side, number = rib.split("_")
    rows = page.locator("#fractures tr")
    texts = [" ".join(text.split()) for text in rows.all_inner_texts()]
    first = texts.index(f"{side.capitalize()} Score")
    rows.nth(next(at for at in range(first, len(texts)) if texts[at].startswith(f"Rib {number} "))).click()
    page.evaluate("new Promise(requestAnimationFrame)")


def pointed_at(page, view):
    """The pixel of the screen that the chosen arrow points to."""
    return np.array(
        page.locator(f"#{view} .arrow.chosen").evaluate(
            """(arrow) => {
              const { e, f } = arrow.transform.baseVal[0].matrix;
              const { x, y } = arrow.ownerSVGElement.getBoundingClientRect();
              return [x + e, y + f];
            }"""
        )
    )


def pixels(page):
    page.keyboard.press("m")
    picture = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L"), dtype=float)
    page.keyboard.press("m")
    return picture


def within(page, view):
    box = page.locator(f"#{view}").bounding_box()
    return np.s_[round(box["y"]) : round(box["y"] + box["height"]), round(box["x"]) : round(box["x"] + box["width"])]


def test_every_view_puts_a_break_within_2_mm_of_the_truth(visit, analysed, broken_chest, tmp_path):
    """The findings are shown over a scan that has only a ball at each true break, so each picture shows the truth."""
    (scan, findings), truth = analysed, broken_chest[1]
    voxels = np.full_like(scan.voxels, -400)
    for center in truth.values():
        at = np.rint(scan.grid.to_index(center)).astype(int) + np.argwhere(np.ones((15, 15, 15))) - 7
        inside_mm = BALL_MM - np.linalg.norm(scan.grid.to_mm(at) - center, axis=1)
        voxels[tuple(at.T)] = np.interp(inside_mm, (-1, 1), (-400, 1200))
    voxels[:4] = -1000
    balls = replace(scan, voxels=voxels, modality="CT")
    write_report(balls, replace(findings, scan_id=balls.fingerprint()), tmp_path / "balls.html")
    settle(page := visit((tmp_path / "balls.html").as_uri(), (1920, 1080)))

    errors = {}
    for rib, center in truth.items():
        choose(page, rib)
        settle(page)
        picture = pixels(page)
        for view in (*FLAT_VIEWS, "cage"):
            bright = np.zeros_like(picture, dtype=bool)
            bright[within(page, view)] = picture[within(page, view)] > (20 if view == "cage" else 128)
            spots, aim = ndimage.label(bright)[0], pointed_at(page, view)
            ball = np.argwhere(spots == spots[tuple(aim[::-1].astype(int))])[:, ::-1] + 0.5
            assert bright[tuple(aim[::-1].astype(int))]
            errors[rib, view] = np.linalg.norm(ball.mean(axis=0) - aim) * BALL_MM / np.sqrt(len(ball) / np.pi)

        letter = rib[4].upper()
        for view in ("axial", "unfolded"):
            own_side, far_side = (
                page.locator(f"#{view} .edge", has_text=one).bounding_box()["x"]
                for one in (letter, "LR".replace(letter, ""))
            )
            assert abs(pointed_at(page, view)[0] - own_side) < abs(pointed_at(page, view)[0] - far_side)
        for view in ("straight", "section"):
            assert page.inner_text(f"#{view} .side") == letter
        assert page.inner_text("#curved .note") == f"{rib[4:].split('_')[0].capitalize()} rib {rib.split('_')[2]}"
        assert "behind" not in page.get_attribute("#cage .arrow.chosen", "class")

        # A flat picture cannot show how far its own plane is from the break, so that is asked of a click.
        for view in FLAT_VIEWS:
            page.mouse.click(*pointed_at(page, view))
            errors[rib, view, "click"] = np.linalg.norm(position(page) - center)
            choose(page, rib)
    print({key: round(float(error), 2) for key, error in errors.items()})
    assert max(errors.values()) < 2, errors


def test_the_list_and_the_keys_move_every_view(page, analysed):
    findings = analysed[1]
    assert page.inner_text("#name") == f"</script>{NAME}"
    assert not page.locator("img").count()
    expect(page.locator("#editor")).to_be_hidden()
    listed = sorted(findings.fractures, key=lambda one: one.rib.side == "left")
    for one in listed:
        assert page.inner_text("#fractures [aria-selected=true]").split() == (
            f"Rib {one.rib.number} {one.sector} {one.type.replace('_', '-')} {round(one.score, 3):.2f}".split()
        )
        assert position(page) == pytest.approx(one.center, abs=0.06)
        for view in (*FLAT_VIEWS, "cage"):
            expect(page.locator(f"#{view} .arrow.chosen")).to_be_visible()
        page.keyboard.press("ArrowDown")
        settle(page)
    page.keyboard.press("ArrowUp")
    assert position(page) == pytest.approx(listed[-1].center, abs=0.06)

    page.locator("#unfolded .arrow").last.click()
    assert position(page) == pytest.approx(findings.fractures[-1].center, abs=0.06)
    for side in ("left", "right"):
        assert page.locator(f"#unfolded .rib-number.{side}").all_text_contents() == [str(n) for n in range(1, 13)]
    page.locator("#unfolded .rib-number.right").nth(2).click()
    expect(page.locator("#straight .note")).to_have_text("Right rib 3")
    body = findings.vertebrae[3]
    page.locator("#spine .body", has_text=body.level).first.locator("polygon").click()
    assert position(page) == pytest.approx(body.landmarks.mean(axis=0), abs=0.06)
    assert page.inner_text("#vertebrae [aria-selected=true]").split()[0] == body.level


def test_scrolling_zooming_windowing_and_turning(page):
    def changes(view, action):
        before = pixels(page)[within(page, view)]
        page.locator(f"#{view}").hover(position={"x": 40, "y": 45})
        action()
        page.wait_for_timeout(50)
        settle(page)
        return np.mean(np.abs(pixels(page)[within(page, view)] - before) > 8)

    def drag(button="left"):
        box = page.locator(".view:hover").bounding_box()
        page.mouse.down(button=button)
        page.mouse.move(box["x"] + 100, box["y"] - 15, steps=2)
        page.mouse.up(button=button)

    height = position(page)[2]
    assert changes("axial", lambda: page.mouse.wheel(0, 100))
    assert position(page)[2] == pytest.approx(height - 1.25, abs=0.7)
    assert changes("axial", drag) > 0.1
    assert "W 1600" not in page.inner_text("#axial .note")
    assert changes("axial", lambda: drag("right")) > 0.1
    assert changes("cage", drag) > 0.1
    assert changes("straight", lambda: page.fill("#angle", "90") or page.locator("#angle").blur()) > 0.1
    for view in page.locator(".view").all():
        assert re.search(r"\b[APHF]?[LR][APHF]?\b", " ".join(view.locator(".edge, .side").all_text_contents()))


def test_the_report_text_is_copied_and_says_what_the_cards_say(page):
    page.get_by_role("button", name="Copy").click()
    text = page.evaluate("navigator.clipboard.readText()")
    assert "- Left rib 5, lateral, displaced (by the model): candidate" in text
    assert "Series: left ribs 5 to 6." in text
    page.get_by_role("button", name="How far is this proven?").click()
    for task in ("ribs", "fractures", "vertebrae"):
        card = (SHIPPED / task / "README.md").read_text()
        headline, limit = card.split("**")[1], card.split("## Limits\n\n- ")[1][:60]
        assert headline in text
        assert headline in page.inner_text("footer")
        assert limit in page.inner_text("#validation")


def test_an_empty_list_never_says_no_fractures(visit, analysed, tmp_path):
    write_report(analysed[0], replace(analysed[1], fractures=()), tmp_path / "report.html")
    settle(page := visit((tmp_path / "report.html").as_uri()))
    assert page.inner_text("#fractures .headline") == "no candidates above the threshold"
    assert "no fracture" not in page.text_content("body").lower()


def test_the_command_writes_a_report_of_a_picture_unless_told_not_to(visit, spine_picture, tmp_path):
    picture, landmarks = spine_picture
    Image.fromarray(picture[:, ::-1]).save(path := tmp_path / f"{NAME}.png")
    assert main(["analyze", str(path), "--out", str(tmp_path / "bare"), "--no-report"]) == 0
    assert not list((tmp_path / "bare").rglob("*.html"))
    assert main(["analyze", str(path), "--out", str(tmp_path)]) == 0
    settle(page := visit((tmp_path / NAME / "report.html").as_uri()))
    assert page.inner_text("#name") == NAME
    assert page.locator("#spine .edge").all_text_contents() == ["P", "A", "H", "F"]
    assert page.locator("#spine .landmark").count() == landmarks[..., 0].size
    assert page.inner_text("#vertebrae [aria-selected=true]").split()[::4] == ["L2", "2"]
    assert "Lordosis L1-S1" in page.inner_text("#spine .note")


def test_a_ct_with_nothing_in_it_can_still_be_looked_at(visit, tmp_path):
    voxels = np.full((40, 37, 9), -1000, dtype=np.int16)
    voxels[8:30, 8:30], voxels[18, 10] = 40, 700
    scan = Scan(voxels=voxels, grid=Grid.upright(voxels.shape, 4), modality="CT")
    write_report(scan, ribvert.analyze(scan), tmp_path / "report.html")
    settle(page := visit((tmp_path / "report.html").as_uri()))
    assert "nothing to search" in page.inner_text("#chest-wall")
    assert np.median(pixels(page)[within(page, "axial")][300:400, 150:200]) == pytest.approx(70, abs=2)


def test_findings_of_another_scan_are_refused(analysed, chest, tmp_path):
    with pytest.raises(ribvert.InputError, match="another scan"):
        write_report(chest.scan, analysed[1], tmp_path / "report.html")

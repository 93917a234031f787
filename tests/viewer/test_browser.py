"""The command and its page, in headless Chromium."""

import contextlib
import io
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from conftest import lacking
from PIL import Image
from support import command
from toy_shots import QUAD, Tally, bake, quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.viewer.colours import RAMP

pytestmark = pytest.mark.slow

FLAGS = [
    "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip
FAR = np.array([1e4, 0, 1e4])
HEAT = '<b>heat</b> "a/b"'
CARD = "card/<i>'s"
TITLE = '<b>");wall'


@vt.shot_pass
def toys():
    """Green beads that cross from left to right, above a flame."""

    def frame(n):
        row = np.column_stack([np.full(5, 0.4 * n - 1), np.linspace(0.3, 0.7, 5), np.zeros(5)])
        grids = {name: vt.Field.filled(Tiles([(0, 0, 0)]), 0.06, origin=FAR - (0.6, 0.7, 0)) for name in ("flame", "t")}
        grids["flame"].values[1024:], grids["t"].values[1024:] = 1, 1500
        return {
            "beads": vt.Particles({"position": row, HEAT: np.array([0, 0, 0, 0, 1.0])}, FAR, 0.06),
            "fire": vt.Volume({"flame": grids["flame"], "temperature": grids["t"]}),
        }

    return frame


def shot(take):
    return vt.Delivery(
        [toys()],
        {CARD: quad(FAR + (0.2, -1.1, 0))},
        {"beads": vt.Material((0, 1, 0)), CARD: vt.Material((0, 0, 0), emission=(0.5, 0, 0.5))},
        vt.Camera(tuple(FAR + (0, 0, 4)), tuple(FAR)),
        lights=[],
        frames=4,
    )


COLOURS = {
    "green": lambda r, g, b: (g > r + 120) & (g > b + 120),
    "blue": lambda r, g, b: (b > r + 100) & (b > g + 100),
    "purple": lambda r, g, b: (r > g + 70) & (b > g + 70),
    "fiery": lambda r, g, b: (r > 180) & (g > 60) & (r > g + 10) & (g > b + 40),
}


def pixels_of(page, box):
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB")).astype(int)


def until(page, happened):
    """Wait for something. The page may be slow."""
    for _ in range(600):
        if happened():
            return
        page.wait_for_timeout(100)
    pytest.fail("It did not happen.")


def expect(page, colour, x):
    """Wait until a colour is centred `x` metres right of the target, or is gone if that is None."""
    page.locator("#frame-guide").wait_for()
    for _ in range(150):
        box = page.locator("canvas").first.bounding_box()
        pixels = pixels_of(page, box)
        columns = np.nonzero(COLOURS[colour](*pixels.transpose(2, 0, 1)))[1]
        metres = 2 * 4 * np.tan(np.radians(15)) / page.locator("#frame-guide").bounding_box()["height"]
        found = (columns.mean() - box["width"] / 2) * metres if len(columns) > 40 else None
        if found == (None if x is None else pytest.approx(x, abs=0.08)):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"{colour} is at {found}, not {x}")


@contextlib.contextmanager
def viewing(folder):
    """Run the command, and yield its address and a function that opens a tab."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium (Debian: chromium)")
    from playwright.sync_api import sync_playwright

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # Tests that a shell runs in the background would hand down a Ctrl-C that is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    viewer = subprocess.Popen(command("view", folder, "--port", 0, "--no-browser"), **pipes)
    signal.signal(signal.SIGINT, inherited)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)

            def new_tab():
                page = browser.new_page(viewport={"width": 800, "height": 420})
                page.set_default_timeout(120_000)
                return page

            yield re.search(r"http://127\.0\.0\.1:\d+/\w+/", viewer.stdout.readline())[0], new_tab
    finally:
        viewer.send_signal(signal.SIGINT)
        said = viewer.communicate(timeout=30)[0]
    assert viewer.returncode == 0 and said.endswith("Stopped.\n") and "Traceback" not in said


def load(page, address, status):
    page.goto(address)
    page.get_by_text(status).wait_for()
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # It warns of SwiftShader.


def test_an_artist_follows_scrubs_switches_and_colours(tmp_path):
    with viewing(tmp_path) as (address, new_tab):
        with pytest.raises(KeyboardInterrupt):
            bake(shot, tmp_path, start=101, progress=Tally(("toys", 2)))
        page, requests, logged = new_tab(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url))
        page.on("console", lambda message: logged.append(message.text))
        page.on("pageerror", lambda error: logged.append(f"Uncaught {error}"))
        load(page, address, "Stopped")
        load(page, address, "Frame 102 at")
        expect(page, "green", -0.2)
        expect(page, "fiery", -0.41)

        bake(shot, tmp_path, start=101)
        expect(page, "green", 0.6)
        page.get_by_role("slider").press("Home")
        expect(page, "green", -0.6)

        expect(page, "purple", 0.7)
        page.get_by_label(CARD).click()
        expect(page, "purple", None)

        page.locator("input[value='(material)']").first.click()
        page.get_by_role("option", name=HEAT).click()
        expect(page, "blue", -0.6)
        expect(page, "fiery", None)
        assert page.locator("b, i").count() == 0 and not page.locator("[class*='icon-share']").count()
        host = address.split("/")[2]
        assert all(re.match(rf"data:|blob:|(http|ws)://{host}(/|$)", url) for url in requests), requests
        assert not [line for line in logged if "NaN" in line or "Uncaught" in line]


def wall(take):
    """One quad that just fills the frame, with a value that runs from 0 at its left to 1 at its right."""
    half = 4 * np.tan(np.radians(15)) * np.array([16 / 9, 1, 0])
    mesh = vt.Mesh((2 * QUAD - 1) * half, np.array([[0, 1, 2, 3]]), attributes={"across": QUAD[:, 0]})
    return vt.Delivery(still={CARD: mesh}, camera=vt.Camera((0, 0, 4), (0, 0, 0)), frames=72)


wall.__name__ = TITLE


def test_the_picture_matches_its_legend_and_its_guide_and_each_tab_has_its_own_camera(tmp_path):
    def shows_ramp(start, stop):
        """Say whether the frame, within its guide, has the colours between two places on the legend."""
        box, canvas = guide.bounding_box(), page.locator("canvas").first.bounding_box()
        if box["x"] < 0 or box["x"] + box["width"] > canvas["width"]:
            return False
        pixels, places = pixels_of(page, box), np.linspace(0.03, 0.97, 24)
        seen = pixels[[3, -4]][:, (places * box["width"]).astype(int)]
        along = 5 * (start + places * (stop - start))
        return np.abs(seen - np.stack([np.interp(along, range(6), each) for each in RAMP.T], 1)).max() <= 8

    def place(tab):
        return tab.evaluate("__viserMutable.camera.position.toArray().map((x) => +x.toFixed(3))")

    bake(wall, tmp_path)
    with viewing(tmp_path) as (address, new_tab):
        load(page := new_tab(), address, "Frame 1 at")
        (guide := page.locator("#frame-guide")).wait_for()
        until(page, lambda: page.title() == f"{TITLE} - Vitriol")
        page.locator("input[value='(material)']").first.click()
        page.get_by_role("option", name="across").click()
        page.get_by_text("Fitted to the whole run").wait_for()
        until(page, lambda: shows_ramp(0, 1))
        page.get_by_label("To", exact=True).fill("2")
        until(page, lambda: shows_ramp(0, 0.5))
        assert page.get_by_label("From", exact=True).input_value() == "0"

        (box := page.get_by_label("Frame", exact=True)).fill("")
        box.press_sequentially("14.5")
        page.get_by_text("Frame 15 at").wait_for()
        box.press("Enter")
        until(page, lambda: box.input_value() == "15")

        load(other := new_tab(), address, "Frame 15 at")
        other.locator("#frame-guide").wait_for()
        home = place(other)
        page.get_by_role("button", name="Frame all").click()
        guide.wait_for(state="hidden")
        page.get_by_role("button", name="Next").click()
        other.get_by_text("Frame 16 at").wait_for()  # It has then had all that was sent before.
        assert place(other) == home and other.locator("#frame-guide").is_visible()
        until(page, lambda: place(page) != home)

        other.mouse.click(200, 210)
        other.get_by_text(f"Element: {CARD}").wait_for()
        assert not page.get_by_text("Element:").count() and other.locator("b, i").count() == 0
        other.close()
        page.get_by_role("button", name="Shot camera").click()
        guide.wait_for()
        page.mouse.move(200, 210)
        page.mouse.wheel(0, 300)
        guide.wait_for(state="hidden")

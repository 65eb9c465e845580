import io
import os
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from scanseg.exhibits import read_exhibit
from scanseg.viewer.page import Page

LABEL = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    objects = [replace(result.objects[0], label=LABEL), *result.objects[1:]]
    paths = replace(result, objects=objects, classes=(*result.classes, LABEL)).save(tmp_path_factory.mktemp("shown"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = Page(read_exhibit(paths[2]), port)
    yield page
    page.server.stop()


def test_the_controls_choose_what_is_drawn(page, result):
    def drawn():
        page.redraw()
        return {node.name: node for node in page._drawn}

    assert page.server.get_host() == "127.0.0.1"
    assert set(drawn()) == {"/found_points", "/found_boxes", "/truth_points", "/truth_boxes"}
    page.cut.value = 1.0
    assert 0.9 < drawn()["/found_points"].points[:, 2].max() <= 1.0
    scores = np.array([found.score for found in result.objects])
    count = int(np.diff(scores).argmin()) + 1  # cut at the widest gap, since the best scores can tie
    page.cut.value, page.min_score.value = 2.0, scores[count - 1] - 1e-4
    assert 0 < count < len(scores) and len(drawn()["/found_boxes"].points) == count * 12
    page.min_score.value, page.isolated.value = 0, page.isolated.options[2]
    assert len(drawn()["/found_points"].points) == len(result.objects[1].indices)
    page.isolated.value, counts = "all", []
    for page.colouring.value in ("class", "instance", "superpoint", "photo"):
        counts.append(len(np.unique(drawn()["/found_points"].colors, axis=0)))
    assert counts == sorted(set(counts))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_the_objects_and_takes_names_as_text(page):
    from playwright.sync_api import sync_playwright

    def colourful_pixels():
        pixels = np.asarray(Image.open(io.BytesIO(tab.screenshot())).convert("RGB"))[:, :550]
        return (np.ptp(pixels, axis=2) > 80).sum()

    page.colouring.value, page.isolated.value = "instance", "all"
    with sync_playwright() as driver:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        tab = browser.new_page(viewport={"width": 900, "height": 600})
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(page.address)
        tab.get_by_text("Colour by").wait_for()
        assert any(tab.wait_for_timeout(500) or colourful_pixels() > 2000 for _ in range(40))
        if folder := os.environ.get("SCANSEG_SCREENSHOTS"):
            tab.screenshot(path=f"{folder}/page.png")
        tab.locator("input[value=all]").first.click()
        tab.get_by_role("option", name=LABEL).click()
        assert any(tab.wait_for_timeout(100) or LABEL in page.isolated.value for _ in range(100))
        assert tab.title() != "run"
        assert [url for url in requests if url.startswith("http") and not url.startswith(page.address)] == []
        browser.close()

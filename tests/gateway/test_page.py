"""The web page in Chromium, with a fake camera."""

import pytest
from playwright.sync_api import expect, sync_playwright

from gestured.inputs.clips import open_clip
from gestured_training.data.discover import find_recordings
from loadtests import footage
from loadtests.processes import Gateway
from tests.helpers import ffmpeg, need

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
]


@pytest.fixture
def page(tmp_path):
    (clip := tmp_path / "clip.mp4").write_bytes(footage.clip("swipe_left"))
    ffmpeg("-i", clip, camera := tmp_path / "camera.y4m")
    fake = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET + fake)
        opened, errors = browser.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error))
        expect.set_options(30_000)
        yield opened
        browser.close()
    assert errors == []


def test_a_clip_then_the_camera_then_a_recording(page, gateway, hands, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(gateway.url)
    expect(page.locator("#bars > div")).to_have_count(len(hands.labels))
    page.set_input_files(
        "#file", {"name": "x.mp4", "mimeType": "video/mp4", "buffer": footage.clip("wave")}
    )
    expect(page.locator("#bars .top")).to_contain_text("wave")
    expect(page.locator("#events li")).to_contain_text(["wave"])
    page.set_input_files(
        "#file", {"name": "x.txt", "mimeType": "text/plain", "buffer": b"text" * 99}
    )
    expect(page.locator("#problem")).to_contain_text("not a video")

    page.click("#camera")
    expect(page.locator("#events li").first).to_contain_text("swipe_left")
    page.fill("#label", "../x")
    page.click("#record")
    expect(page.locator("#problem")).to_contain_text("Give a label")
    page.fill("#label", "Grüß dich")
    page.click("#record")
    expect(page.locator("#recorded")).to_have_text("grüß_dich: 1")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(archive := tmp_path / "my-clips.zip")
    (recording,) = find_recordings(archive, tmp_path)
    assert recording.label == "grüß_dich"
    with open_clip(recording.path, hands.input) as clip:
        assert clip.duration > 1
    assert all(url.removeprefix("blob:").startswith(gateway.url) for url in requested)


def test_asks_for_a_key(page):
    with Gateway("--api-keys", "a/key+1") as gateway:
        page.goto(gateway.url)
        page.fill("#key", "a/key+1")
        page.press("#key", "Enter")
        expect(page.locator("#model")).to_have_value("hands")
        page.click("#camera")
        expect(page.locator("#events li").first).to_contain_text("swipe_left")

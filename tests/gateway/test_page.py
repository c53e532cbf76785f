"""The web page in Chromium, with a fake camera."""

import re
import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from gestured.inputs.clips import open_clip
from gestured.repository import shipped_repository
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
KEEP_STREAMS = """
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.tracks = [];
    navigator.mediaDevices.getUserMedia = async (wanted) => {
        if (window.refusal) throw new DOMException("Permission denied", window.refusal);
        await window.permission;
        const stream = await ask(wanted);
        tracks.push(...stream.getTracks());
        return stream;
    };
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    (clip := folder / "clip.mp4").write_bytes(footage.clip("swipe_left"))
    ffmpeg("-i", clip, camera := folder / "camera.y4m")
    fake = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        expect.set_options(30_000)
        yield playwright.chromium.launch(executable_path=need("chromium"), args=QUIET + fake)


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(reduced_motion="reduce"), []
    opened.on("pageerror", lambda error: errors.append(error))
    opened.add_init_script(f"if (navigator.mediaDevices) {{ {KEEP_STREAMS} }}")
    yield opened
    opened.close()
    assert errors == []


def choose(page, content, name="x.mp4"):
    page.set_input_files("#file", {"name": name, "mimeType": "video/mp4", "buffer": content})


def expect_another_event(page, label):
    seen = page.locator("#events li").count()
    page.wait_for_function(
        """([seen, label]) => [...events.children].reverse().slice(seen)
            .some((event) => event.textContent.startsWith(label))""",
        arg=[seen, label],
    )


def test_only_the_latest_clips_results_are_shown(page, gateway, hands, tmp_path):
    requested, held = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(gateway.url)
    expect(page.locator("#bars > div")).to_have_count(len(hands.labels))
    expect(page.locator("#bars")).not_to_contain_text("As it was taught")
    page.route("**/v1/detect*", lambda route: held.append(route), times=1)
    choose(page, footage.clip("swipe_left"), "first.mp4")
    expect(page.locator("#bars .top")).to_contain_text("swipe_left")
    expect(page.locator("#status")).to_contain_text("Working on first.mp4")
    with page.expect_event("requestfailed"):
        choose(page, footage.clip("wave"))
    expect(page.locator("#events li")).to_contain_text(["wave"])
    expect(page.locator("#status")).to_contain_text("wave")

    (same := tmp_path / "same.txt").write_text("text" * 99)
    for _ in range(2):
        with page.expect_response("**/v1/classify*"):
            page.set_input_files("#file", same)
        expect(page.locator("#problem")).to_contain_text("not a video")
        assert page.input_value("#file") == ""

    page.select_option("#model", "cabin")
    choose(page, footage.h264(footage.drive().pictures * 4, footage.FPS, (160, 120)))
    expect(page.locator("#events li")).to_have_count(12)
    assert all(url.removeprefix("blob:").startswith(gateway.url) for url in requested)


@pytest.mark.parametrize(
    "recorded",
    ["-c:v libvpx -b:v 1M -live 1 -f webm", "-movflags frag_keyframe+empty_moov -f mp4"],
    ids=["as Firefox records", "as Safari records"],
)
def test_other_browsers_recordings(page, gateway, tmp_path, recorded):
    (clip := tmp_path / "clip.mp4").write_bytes(footage.clip("wave"))
    ffmpeg("-i", clip, *recorded.split(), tmp_path / "take")
    page.goto(gateway.url)
    page.set_input_files("#file", tmp_path / "take")
    expect(page.locator("#events li")).to_contain_text(["wave"])


def test_the_camera_goes_on_through_changes_and_then_really_stops(page, gateway):
    page.add_init_script(
        "const now = performance.now.bind(performance); performance.now = () => now() + 1e6"
    )
    page.goto(gateway.url)
    page.evaluate("() => { window.permission = new Promise((grant) => (window.grant = grant)) }")
    page.evaluate("camera.click(); camera.click(); grant()")
    expect(page.locator("#hands path").first).to_be_attached()
    expect_another_event(page, "swipe_left")
    assert float(re.search(r"at (\S+) s", page.locator("#events li").last.inner_text())[1]) < 60
    expect(page.locator("#flash")).to_have_text("swipe_left")
    page.check("#mirrored")
    expect_another_event(page, "swipe_right")
    page.select_option("#model", "cabin")
    page.uncheck("#mirrored")
    expect_another_event(page, "swipe_left")
    page.click("#camera")
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["ended"]
    expect(page.locator("#bars .top")).to_have_count(0)


def test_takes_are_recorded_from_the_keyboard_and_survive_a_reload(page, gateway, hands, tmp_path):
    page.goto(gateway.url)
    page.select_option("#model", "cabin")
    for label, cause in (("../x", "Give a label"), ("Grüß dich", "Turn on the camera")):
        page.fill("#label", label)
        page.click("#record")
        expect(page.locator("#problem")).to_contain_text(cause)
    page.click("#camera")
    expect(page.locator("#camera")).to_have_text("Turn off camera")
    page.focus("#record")
    for count in (1, 2):
        page.keyboard.press("Enter")
        expect(page.locator("#countdown")).to_be_visible()
        expect(page.locator("#recorded")).to_have_text(f"grüß_dich: {count}")
    page.click("#takes .remove >> nth=0")
    expect(page.locator("#takes figure")).to_have_count(1)
    page.reload()
    page.click("#takes .play")
    page.wait_for_function("() => takes.querySelector('video').currentTime > 0")
    expect(page.locator("#commands")).to_contain_text("train --from hands --data my-clips.zip")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(archive := tmp_path / "my-clips.zip")
    (recording,) = find_recordings(archive, tmp_path)
    assert recording.label == "grüß_dich"
    with open_clip(recording.path, hands.input) as clip:
        assert clip.duration > 1


def test_keys_new_models_and_a_service_that_stops(page, tmp_path):
    others = shutil.ignore_patterns("hands*", "signs*")
    models = shutil.copytree(shipped_repository(), tmp_path / "models", ignore=others)
    with Gateway("--api-keys", "a/key+1,b", "--models", models) as gateway:
        page.goto(gateway.url)
        problem = page.locator("#problem")
        expect(problem).to_contain_text("needs an API key")
        for key, said in (("no", "not accepted"), ("\u201cb\u201d", "curly"), (" a/key+1 ", "")):
            page.fill("#key", key)
            page.press("#key", "Enter")
            expect(problem).to_contain_text(said)
        expect(page.locator("#model")).to_have_value("cabin")
        page.click("#camera")
        page.fill("#key", "b")
        page.press("#key", "Enter")
        expect_another_event(page, "swipe_left")
        for part in sorted(shipped_repository().glob("signs.1.*"), key=lambda p: "head" in p.name):
            shutil.copytree(part, tmp_path / part.name).rename(models / part.name)
        expect(page.locator("#model option")).to_have_text(["cabin", "signs"])

        for stop, start in (
            (
                lambda: gateway.process.send_signal(signal.SIGSTOP),
                lambda: gateway.process.send_signal(signal.SIGCONT),
            ),
            (gateway.kill, gateway.start),
        ):
            stop()
            expect(problem).to_contain_text("not answering")
            expect(page.locator("#bars .top")).to_have_count(0)
            start()
            expect(problem).to_be_hidden()
            expect_another_event(page, "swipe_left")


def test_a_lost_camera_or_a_folder_is_named(page, gateway, tmp_path):
    page.goto(gateway.url)
    problem = page.locator("#problem")
    page.evaluate("window.refusal = 'NotAllowedError'")
    page.click("#camera")
    expect(problem).to_contain_text("The camera is blocked")
    page.evaluate("window.refusal = null")
    page.click("#camera")
    expect(page.locator("#bars .top")).to_have_count(1)
    page.evaluate("tracks[0].dispatchEvent(new Event('ended'))")
    expect(problem).to_contain_text("disconnected")
    expect(page.locator("#camera")).to_have_text("Turn on camera")

    session = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": dragged})
    expect(problem).to_contain_text("That is a folder")


@pytest.mark.parametrize("width", [320, 430])
def test_it_fits_a_phone_in_the_dark(page, gateway, width):
    page.set_viewport_size({"width": width, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.goto(gateway.url)
    choose(page, footage.clip("wave"))
    for part in ("#stage", "#status", "#events li"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.wait_for_function(
        """() => [...document.querySelectorAll("#bars .bar")].filter(
            (bar) => parseFloat(getComputedStyle(bar, "::before").width) > bar.clientWidth / 2
        ).length === 1"""
    )

"""Photograph the web page while it watches a rendered person. Needs Chromium and ffmpeg.

python -m loadtests.screenshot docs/images/page.png [--width 390] [--dark]
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from gestured_training.cameras import Video
from gestured_training.render.scene import Scene
from loadtests import footage
from loadtests.processes import Gateway

SCRIPT = "swipe_left", "thumb_up", "wave"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--width", type=int, default=1120)
    parser.add_argument("--dark", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Gateway() as gateway, sync_playwright() as tools:
        scene = Scene(footage.SEED, SCRIPT, size=(640, 480), fps=footage.FPS, plain=True)
        Video(list(scene.frames()), footage.FPS).write(clip := Path(folder) / "clip.mp4", crf="14")
        subprocess.run(["ffmpeg", "-v", "error", "-i", clip, f"{folder}/camera.y4m"], check=True)
        flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        flags += [f"--use-file-for-fake-video-capture={folder}/camera.y4m"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = tools.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(color_scheme="dark" if args.dark else "light")
        page.set_viewport_size({"width": args.width, "height": 780})
        page.goto(gateway.url)
        page.click("#camera")
        page.get_by_role("listitem").filter(has_text=SCRIPT[-1]).first.wait_for()
        page.screenshot(path=args.out)


if __name__ == "__main__":
    main()

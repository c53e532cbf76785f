import csv
import io
import itertools
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest

from gestured.cards import Crop, InputSpec
from gestured.errors import GesturedError
from gestured.inputs import video
from gestured.inputs.clips import open_clip
from gestured.inputs.limits import Limits
from gestured.inputs.names import frames_among
from gestured.inputs.pictures import Orientation, View
from loadtests import footage
from tests.helpers import SAMPLE, ffmpeg, need, real_data

RGB = InputSpec(channels=("rgb",), width=64, height=48, frames=8, fps=12)


def window(source, spec=RGB, *settings):
    with open_clip(
        io.BytesIO(source) if isinstance(source, bytes) else source, spec, *settings
    ) as clip:
        frames, order = clip.window()
    return frames[order].astype(float)


def refusal(source, limits=None):
    with pytest.raises(GesturedError) as caught:
        window(source, RGB, View(), limits or Limits())
    return caught.value.code


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_zip_of_frames_reads_like_the_video():
    jpegs = footage.drive(("wave",)).jpegs
    files = {f"take/Frame {n}.JPG": data for n, data in reversed(list(enumerate(jpegs)))}
    clutter = {"__MACOSX/take/._Frame 1.JPG": b"x", "take/.DS_Store": b"x", "take/notes.txt": b"x"}
    assert np.abs(window(zipped(files | clutter)) - window(footage.clip("wave"))).mean() < 2.5


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_infrared_of_any_depth_reads_like_8_bit(tmp_path, bits):
    for depth in (8, bits):
        (tmp_path / str(depth)).mkdir()
        for n, picture in enumerate(footage.drive(("wave",)).pictures[::4]):
            grey = cv2.normalize(picture[..., 0], None, 0, 255, cv2.NORM_MINMAX)
            stored = grey if depth == 8 else grey.astype(np.uint16) << (depth - 8)
            cv2.imwrite(str(tmp_path / str(depth) / f"{n}.png"), stored)
    assert np.abs(window(tmp_path / "8") - window(tmp_path / str(bits))).max() <= 2


def test_crop_then_mirror():
    wide = RGB.model_copy(update={"width": 128})
    half = window(footage.clip("wave"), RGB, View(True, Crop(left=0.5, width=0.5)))
    assert np.array_equal(half, window(footage.clip("wave"), wide)[:, :, :63:-1])


def test_cover_keeps_the_middle_undistorted():
    square = RGB.model_copy(update={"width": 48, "fit": "cover"})
    assert np.array_equal(
        window(footage.clip("wave"), square), window(footage.clip("wave"))[:, :, 8:56]
    )


@pytest.mark.parametrize("threaded_from", [0, 1e12])
def test_skipping_unused_frames_changes_no_picture(monkeypatch, threaded_from):
    monkeypatch.setattr(video, "THREADED_PIXELS", threaded_from)
    data = footage.h264(footage.drive(("wave",)).pictures, 12, (128, 96), bf="3")
    with open_clip(io.BytesIO(data), RGB) as clip:
        every = [picture for picture, _ in clip.samples(np.arange(len(clip.times)))]
        some = [picture for picture, _ in clip.samples(np.arange(1, len(clip.times), 5))]
    assert np.array_equal(some, every[1::5])


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        (Limits(max_bytes=1000), "too_many_bytes"),
        (Limits(max_pixels=320 * 239), "too_many_pixels"),
        (Limits(max_seconds=1), "too_long"),
    ],
)
def test_limits(limits, code):
    assert refusal(footage.clip("wave"), limits) == code


def test_bad_zips_are_refused_by_cause():
    jpeg = footage.drive(("wave",)).jpegs[0]
    assert refusal(zipped({"a.txt": b"x"})) == "no_video"
    assert refusal(zipped({"a/1.jpg": jpeg, "b/1.jpg": jpeg})) == "several_clips"
    assert refusal(zipped({"1.jpg": jpeg, "2.jpg": b"junk"})) == "damaged"
    assert refusal(zipped({"1.jpg": jpeg, "2.jpg": jpeg})[:-30]) == "damaged"
    bomb = zipped({"1.png": bytes(10**7), "2.png": b""})
    assert refusal(bomb, Limits(max_bytes=10**6)) == "too_many_bytes"


def test_a_playlist_cannot_open_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.mp4").write_bytes(footage.clip("wave"))
    lists = {
        "list.ffconcat": "ffconcat version 1.0\nfile private.mp4\n",
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nprivate.mp4\n#EXT-X-ENDLIST\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
        assert refusal(tmp_path / name) == "unsupported_format"


def test_device_files_decode_as_a_player_shows_them(tmp_path):
    with (real_data("devices") / "SOURCES.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        path, shown = real_data("devices") / row["file"], tmp_path / "shown.png"
        with open_clip(path, RGB) as clip:
            ((first, _),) = clip.samples(np.array([0]))
        width, height = map(int, row["displayed"].split("x"))
        assert clip.aspect == pytest.approx(width / height, rel=0.01), row
        assert clip.duration == pytest.approx(float(row["duration_s"]), abs=0.06), row
        ffmpeg(
            "-i", path, "-map", "0:v:0", "-frames:v", 1, "-s", "64x48", "-pix_fmt", "rgb24", shown
        )
        expected = cv2.imread(str(shown), cv2.IMREAD_COLOR_RGB)
        assert np.corrcoef(first.ravel(), expected.ravel())[0, 1] > 0.9, row


@pytest.mark.parametrize(
    ("model", "source", "label"),
    [("signs", "signs/hot/016_01.mp4", "hot"), ("cabin", "air/wave/03.mp4", "wave")],
)
def test_every_form_of_a_clip_gets_its_answer(http, tmp_path, model, source, label):
    need("ffmpeg")
    tool = real_data("../tools/make_variants.py")
    subprocess.run(
        [sys.executable, tool, real_data(source), tmp_path, "--max-side", "256"], check=True
    )

    def post(path):
        return http.post("/v1/classify", params={"model": model}, files={"clip": path.read_bytes()})

    baseline = post(tmp_path / "good" / "baseline.mp4").json()
    assert baseline["label"] == label
    for path in (tmp_path / "good").iterdir():
        assert post(path).json()["probabilities"] == pytest.approx(
            baseline["probabilities"], abs=0.1
        ), path
    codes = {path.name: post(path).json().get("code") for path in (tmp_path / "bad").iterdir()}
    assert codes == {
        "empty.mp4": "empty",
        "one_frame.mp4": "too_short",
        "huge.mp4": "too_many_pixels",
        **dict.fromkeys(("no_moov.mp4", "cut_short.mp4"), "truncated"),
        **dict.fromkeys(("audio_only.mp4", "audio_with_cover.mp4"), "no_video"),
        **dict.fromkeys(
            ("text.mp4", "text.txt", "playlist.m3u8", "concat.mp4"), "unsupported_format"
        ),
    }


def times(source, fps=None):
    with open_clip(io.BytesIO(source), RGB, fps=fps) as clip:
        return clip.times


@pytest.mark.parametrize("suffix", ["webm", "mkv", "avi", "flv", "asf", "mp4"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, suffix):
    codec = ["-c:v", "libvpx", "-deadline", "realtime"] if suffix == "webm" else []
    ffmpeg("-i", SAMPLE, *codec, "-movflags", "faststart", path := tmp_path / f"a.{suffix}")
    whole = path.read_bytes()
    assert len(times(whole)) == len(times(SAMPLE.read_bytes()))
    assert {refusal(whole[: len(whole) * thirds // 3]) for thirds in (1, 2)} == {"truncated"}


@pytest.mark.parametrize(("tag", "rate"), [("120.000000", 120), ("30", 12), ("12", 12), ("x", 12)])
def test_slow_motion_is_read_at_the_rate_it_was_filmed_at(tmp_path, tag, rate):
    tagged = "-metadata", f"com.android.capture.fps={tag}", "-movflags", "use_metadata_tags"
    ffmpeg("-i", SAMPLE, "-c", "copy", *tagged, path := tmp_path / "a.mp4")
    assert np.diff(times(path.read_bytes())) == pytest.approx(1 / rate)
    assert np.diff(times(path.read_bytes(), fps=50)) == pytest.approx(1 / 50)


@pytest.mark.parametrize(
    ("stems", "rate"),
    [
        ([str(round(1_700_000_000 + n / 30, 3)) for n in range(40)], 30),
        ([f"cam2_{n / 4:g}s" for n in range(12)], 4),
        ([repr(n * 0.1) for n in range(25)], 10),
        ([f"take1.{n}" for n in range(1, 25)], None),
        ([f"take1.{n}" for n in range(5, 40, 2)], None),
        ([f"take1.{n:02}" for n in range(25)], None),
        ([f"v1.5_frame{n}" for n in range(25)], None),
        ([str(n) for n in range(25)], None),
    ],
)
def test_frames_are_put_in_order_and_timed_by_their_names(stems, rate):
    names = [f"{stem}.jpg" for stem in stems]
    ordered, found = frames_among(sorted(names, key=lambda name: name[::-1]))
    assert ordered == names
    assert found is None if rate is None else np.diff(found) == pytest.approx(1 / rate, abs=1e-3)


def test_videos_beside_their_thumbnails_are_not_frames():
    jpeg, clip = footage.drive(("wave",)).jpegs[0], footage.clip("wave")
    files = {f"{n}.jpg": jpeg for n in range(3)} | {f"{n}.mp4": clip for n in range(3)}
    assert refusal(zipped(files)) == "several_clips"


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("flips", list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("quarters", range(4))
def test_a_callers_turn_comes_after_the_files_own(transpose, flips, quarters):
    picture, own = np.arange(6).reshape(2, 3, 1), Orientation(transpose, *flips)
    turned = own.then_turned(90 * quarters).apply(picture)
    assert np.array_equal(turned, np.rot90(own.apply(picture), -quarters))

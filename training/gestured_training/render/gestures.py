"""The commands. Each is a preparation, a hold and a stroke; `retract` is what follows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gestured_training.render import shapes
from gestured_training.render.performer import Performer, Stroke
from gestured_training.render.stage import HAND_M, Floats
from gestured_training.render.swipes import prepare, swipe_across, swipe_down, swipe_up

POSE_KNOWN_S, STOP_KNOWN_S = 0.3, 0.6
"""A palm is also raised on the way to other gestures, so it must stay for longer."""
KNOWN_TURNS = 0.85


def wave(p: Performer) -> None:
    dice = p.dice
    turn = {"roll": dice.around(18), "pitch": dice(0, 25), "twist": dice(-10, 30)}
    middle = p.palm_at(*p.spot(), **turn, **shapes.open_hand(dice))
    prepare(p, middle, hurry=0.7, longest=0.5)
    beat, way, start = dice.scale(0.11, 0.36), dice.sign(), p.now
    roll, slide, twist = dice(7, 32), min(0.16, p.stage.span(dice.scale(0.005, 0.08))[0]), 0.0
    if dice.chance(0.3):  # about the forearm, with almost no travel
        roll, slide, twist = roll * dice(0, 0.5), slide * dice(0, 0.3), dice(20, 55)
    elif dice.chance(0.15):  # with the whole forearm
        beat, slide = dice(0.3, 0.55), min(0.25, p.stage.span(dice(0.08, 0.18))[0])
    known = start + max(0.6, 3.3 * beat * p.tempo)
    for _ in range(max(4, round(dice(1, 2.6) * p.lingers / beat))):
        swing = (way := -way) * dice(0.75, 1.2)
        pose = middle._replace(
            u=middle.u + swing * slide,
            v=middle.v + dice.around(0.012),
            roll=middle.roll + swing * roll,
            twist=middle.twist + twist * (swing + 0.4),
        )
        p.move(pose, beat * dice(0.88, 1.12))
    p.strokes.append(Stroke("wave", start, p.now, min(known, p.now)))
    p.move(middle, beat)


def push(p: Performer) -> None:
    dice, stage = p.dice, p.stage
    u, v = p.spot()
    depth = stage.reach * 1.25 if stage.close_up else stage.distance - dice(0.04, 0.2)
    palm, roll = shapes.open_hand(dice), dice.around(20)
    shape = palm if dice.chance(0.75) else shapes.relaxed(dice)
    turn = {"roll": roll, "pitch": dice(-10, 35), "twist": dice(-10, 40)}
    prepare(p, p.palm_at(u, v + dice(0, 0.06), z=depth, **turn, **shape), hurry=0.35, longest=0.8)
    near = max(depth - 0.55, depth / dice(1.35, 2.6), stage.focal * HAND_M / stage.height / 1.3)
    near = min(near, max(depth / 1.35, depth - 0.4))
    # Aimed at the camera the hand stays in place; aimed straight ahead it drifts outward.
    u = float(np.clip(0.5 + (u - 0.5) * dice(0.3, 1.4) + dice.around(0.05), 0.15, 0.85))
    v = float(np.clip(v + dice(-0.15, 0.08), 0.3, 0.75))
    end = p.palm_at(u, v, z=near, roll=roll + dice.around(12), pitch=dice(-10, 20), **palm)
    p.stroke("push", end, dice.scale(0.3, 1.3))


def zoom(p: Performer, label: str, opens: bool) -> None:
    """Seen from the front, or from the side like a beak."""
    dice = p.dice
    first, last = shapes.closed_and_open(dice)[:: 1 if opens else -1]
    roll, twist = -p.side * dice(-25, dice.pick((25, 70))), dice(-10, dice.pick((40, 110)))
    pitch, turn = dice(-10, dice.pick((35, 75))), dice.around(dice.pick((12, 12, 30)))
    if dice.chance(0.12):  # the open fingers point outward, and the closed ones up
        wide, narrow = p.side * dice(30, 80), p.side * dice(-10, 35)
        roll, turn = (narrow, wide - narrow) if opens else (wide, narrow - wide)
    start = p.palm_at(*p.spot(), roll=roll, pitch=pitch, twist=twist, **first)
    if p.hovers and p.resting and dice.chance(0.7):
        start = p.nudged(dice.around(0.02), dice.around(0.02), roll=roll, twist=twist, **first)
    prepare(p, start, hurry=0.08, longest=0.9)
    way = 1 if opens else -1
    # The hand often tips back as it opens, and drifts toward or away from the camera.
    end = p.nudged(
        dice.around(0.025),
        dice.around(0.025),
        dice.pick((0, 0, dice.around(0.09))),
        roll=p.hand.roll + turn,
        pitch=p.hand.pitch - way * dice(-8, 25),
        twist=twist + dice.around(15),
        **last,
    )
    p.stroke(label, end, dice.scale(0.22, 1.1))
    p.wait(0.2, 0.7)


def _hold(p: Performer, label: str, known_s: float) -> None:
    dice, start = p.dice, p.now
    end = start + known_s + dice(0.7 if p.plain else 0.25, 1.5) * p.lingers
    while p.now < end:
        sway = {"roll": p.hand.roll + dice.around(4), "pitch": p.hand.pitch + dice.around(5)}
        size = dice.pick((0.003, 0.003, 0.003, 0.012, 0.012, 0.022))
        p.move(p.nudged(*(dice.around(size) for _ in range(3)), **sway), dice(0.25, 0.6))
    p.strokes.append(Stroke(label, start, p.now, start + known_s))


def thumb(p: Performer, label: str, up: bool) -> None:
    dice, fist = p.dice, shapes.thumb_out(p.dice)
    if up:
        turn = {"roll": -p.side * dice(45, 95), "pitch": dice(0, 125), "twist": dice(150, 190)}
    else:
        turn = {"roll": -p.side * dice(75, 135), "pitch": dice(-15, 120), "twist": dice(-25, 25)}
    pose = p.palm_at(*p.spot(), z=p.stage.reach * dice(0.85, 1.1), **turn, **fist)
    style = dice(0, 1)
    if style < 0.25:  # it arrives sideways or as a fist, and turns or opens in place
        half = pose._replace(twist=dice(70, 130)) if dice.chance(0.5) else pose._replace(thumb=0.8)
        p.move(half._replace(v=half.v + dice.around(0.08)), dice(0.35, 0.7))
        p.move(pose, dice(0.2, 0.5))
    elif style < 0.55 and not up:  # after a swing that looks like a swipe
        across, down = p.stage.span(1)
        high = pose._replace(u=pose.u + p.side * across * dice(0, 0.2), twist=dice(30, 120))
        p.move(
            high._replace(v=pose.v - down * dice(0.03, 0.15), roll=pose.roll / 2), dice(0.35, 0.7)
        )
        p.move(pose, dice(0.25, 0.55))
    else:
        p.move(pose, dice(0.35, 0.9), u=p.side * dice(-0.03, 0.12), v=-dice(0, 0.15))
    _hold(p, label, POSE_KNOWN_S)


def stop(p: Performer) -> None:
    dice = p.dice
    turn = {"roll": -p.side * dice(-15, 22), "pitch": dice(-12, 22), "twist": dice(-15, 25)}
    pose = p.palm_at(
        *p.spot(), z=p.stage.reach * dice(0.85, 1.15), **turn, **shapes.open_hand(dice)
    )
    if dice.chance(0.25):  # it is set forward firmly, by much less than a push
        p.move(pose._replace(z=pose.z * dice(1.05, 1.2), pitch=dice(0, 40)), dice(0.3, 0.6))
        p.move(pose, dice(0.15, 0.35))
    else:
        p.move(pose, dice(0.3, 0.9), u=dice.around(0.05), z=dice(0, 0.08))
    _hold(p, "stop", STOP_KNOWN_S)


def circle(p: Performer, label: str, way: int, turns: float | None = None) -> None:
    """`way` is 1 for clockwise in the picture, which is the performer's counterclockwise."""
    dice, stage = p.dice, p.stage
    shape = shapes.pointing(dice) if dice.chance(0.65) else shapes.flat(dice)
    most = min(0.33, 0.3 / max(stage.span(1)))
    radius, pitch, rocking = dice.scale(min(0.035, most / 2), most), dice(0, 65), dice(0, 15)
    if dice.chance(0.25):  # the wrist stays, and the fingertip draws it
        radius, pitch, rocking = radius * dice(0, 0.2), dice(35, 60), dice(18, 30)
    period = dice.scale(0.55, 1.3) * (1 + 2.5 * radius)
    turns = turns or dice(1.2, max(2, 3 / period)) * p.lingers
    first, squash, lean = dice(0, 2 * np.pi), dice.scale(0.7, 1.4), dice.around(0.25)
    u, v = p.spot()
    across, down = stage.span(radius)
    u = min(0.92 - across, max(0.08 + across, u)) + across * np.cos(first)
    v = min(0.88 - down, max(0.15 + down, v)) + down * np.sin(first) * squash
    turn = {"roll": dice.around(20), "pitch": pitch, "twist": dice(-10, 60)}
    prepare(p, p.palm_at(u, v, **turn, **shape), hurry=0.5, longest=0.6)

    def path(times: Floats) -> dict[str, Floats]:
        wobble = dice.drift(times, 4, 0.5)
        angle = first + way * (2 * np.pi * times / period + 0.15 * wobble[:, 0])
        x, y = (f(angle) * (1 + 0.08 * wobble[:, 1]) for f in (np.cos, np.sin))
        return {
            "u": radius * (x + lean * y + 0.1 * wobble[:, 2]),
            "v": radius * (y * squash + 0.1 * wobble[:, 3]),
            "roll": rocking * 1.3 * x,
            "pitch": rocking * y,
        }

    start = p.now
    p.trace(turns * period, path)
    p.strokes.append(Stroke(label, start, p.now, start + KNOWN_TURNS * period))


def retract(p: Performer) -> None:
    """Stay a while or not, perhaps come back the way the stroke went, and drop the hand."""
    dice, stroke = p.dice, p.strokes[-1]
    if stroke.known_s == stroke.end_s:
        if dice.chance(0.6 if stroke.label == "push" or p.stage.close_up or p.hovers else 0.25):
            p.wait(0.5, 1.7)
        elif dice.chance(0.65):
            p.wait(0.05, 0.45)
        back = dice.chance(0.5 if stroke.label == "push" else 0.25)
        if back and p.hand.v < 1 and not p.hovers and not p.stage.wheel:
            u, v = p.spot()
            depth = (p.stage.reach + p.stage.distance) / 2
            v += p.stage.span(dice(0.02, 0.15))[1]
            eased = p.palm_at(u, v, z=depth, pitch=dice(10, 50), twist=dice(0, 90))
            p.move(eased._replace(**shapes.relaxed(dice)), dice(0.45, 0.9))
    p.lower()


MOTIONS: dict[str, Callable[[Performer], None]] = {
    "swipe_left": partial(swipe_across, label="swipe_left", way=1),
    "swipe_right": partial(swipe_across, label="swipe_right", way=-1),
    "swipe_up": swipe_up,
    "swipe_down": swipe_down,
    "wave": wave,
    "push": push,
}
"""What can be told from movement alone."""
GESTURES: dict[str, Callable[[Performer], None]] = MOTIONS | {
    "zoom_in": partial(zoom, label="zoom_in", opens=True),
    "zoom_out": partial(zoom, label="zoom_out", opens=False),
    "thumb_up": partial(thumb, label="thumb_up", up=True),
    "thumb_down": partial(thumb, label="thumb_down", up=False),
    "stop": stop,
    "circle_clockwise": partial(circle, label="circle_clockwise", way=-1),
    "circle_counterclockwise": partial(circle, label="circle_counterclockwise", way=1),
}

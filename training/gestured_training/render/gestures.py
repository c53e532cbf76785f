"""The commands. Each is a preparation, a hold and a stroke; `retract` is what follows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gestured_training.render.performer import Hand, Performer, Stroke
from gestured_training.render.stage import HAND_M


def _fingers(p: Performer, flat: float) -> dict[str, float]:
    """An open hand or, less often, pointing fingers."""
    curl = p.dice(0, 0.22)
    tuck = curl if p.dice.chance(flat) else p.dice(0.7, 1)
    return {"curl": curl, "tuck": tuck, "spread": p.dice(0, 0.9)}


def _spot(p: Performer) -> tuple[float, float]:
    """Somewhere comfortable to show a hand."""
    if p.stage.close_up:
        return p.dice(0.35, 0.65), p.dice(0.42, 0.72)
    u = p.stage.neck[0] + p.side * p.stage.span(p.dice(-0.03, 0.22))[0]
    v = p.stage.neck[1] + p.stage.span(p.dice(-0.14, 0.14))[1]
    return float(np.clip(u, 0.14, 0.86)), float(np.clip(v, 0.3, p.dice(0.55, 0.85)))


def prepare(p: Performer, pose: Hand, hurry: float = 0.25) -> None:
    """Bring the hand to the start. Coming from an earlier stroke, this is the return stroke."""
    dice = p.dice
    if p.resting:
        p.move(pose, dice(0.3, 0.8), u=dice.around(0.05), z=dice(0, 0.06))
    else:
        p.move(pose, dice(0.55, 1), v=dice(0, 0.15), z=dice(0.02, 0.08), curl=dice(0, 0.5))
    if not dice.chance(hurry):
        settled = pose._replace(u=pose.u + dice.around(0.012), v=pose.v + dice.around(0.02))
        p.move(settled, dice.scale(0.1, 1.1))


def swipe_across(p: Performer, label: str, way: int) -> None:
    """`way` is 1 toward the picture's right, which is the performer's left."""
    dice, stage = p.dice, p.stage
    if p.resting and dice.chance(0.5):
        p.side = -way  # most people sweep inward, across the chest
    u, v = _spot(p)
    fingers = _fingers(p, 0.5 if stage.close_up else 0.85)
    twist = dice(10, 95)
    if dice.chance(0.65 if stage.close_up else 0.15):  # from the wrist
        start = p.palm_at(u, v, roll=-way * dice(-10, 55), twist=twist, **fingers)
        prepare(p, start, hurry=0.1)
        u = start.u + way * stage.span(dice(0, 0.1))[0]
        end = start._replace(u=u, roll=way * dice(55, 100), pitch=dice(0, 35), twist=dice(40, 110))
        p.stroke(label, end, dice(0.2, 0.55), pitch=dice(0, 55))
        return
    length = float(np.clip(stage.span(dice(0.22, 0.65))[0], 0.25, 1.05))
    centre = (u + 1) / 3 + dice.around(0.08)
    first = float(np.clip(centre - way * length / 2, 0.04, 0.96))
    level = dice.chance(0.35)  # the forearm lies level and the fingers lead
    start = p.palm_at(
        first,
        v + dice.around(0.06),
        roll=-way * dice(-15, 65 if level else 35),
        pitch=dice(0, 55 if level else 25),
        twist=twist,
        **fingers,
    )
    prepare(p, start)
    end = p.palm_at(
        first + way * length,
        v + dice(-0.08, 0.2),
        z=stage.reach * dice(0.92, 1.22),
        roll=way * (dice(55, 100) if level else dice(0, 65)),
        pitch=dice(0, 35),
        twist=twist + dice(-20, 50),
        **fingers,
    )
    bow = {"v": dice(-0.1, 0.05), "z": -stage.reach * dice(0, 0.2)}
    p.stroke(label, end, dice.scale(0.25, 0.95), pitch=dice(0, 50) * level, **bow)


def _low_and_high(p: Performer) -> tuple[Hand, Hand, bool]:
    """The two ends of a vertical swipe, and whether only the wrist moves."""
    dice, stage = p.dice, p.stage
    u, v = _spot(p)
    fingers = _fingers(p, 0.5 if stage.close_up else 0.85)
    twist = dice.around(25)
    if dice.chance(0.65 if stage.close_up else 0.2):
        v = v if stage.close_up or dice.chance(0.4) else dice(0.68, 0.85)
        high = p.palm_at(u, v, roll=dice.around(22), pitch=dice(-15, 15), twist=twist, **fingers)
        sunk = high.v + stage.span(dice(0, 0.06))[1]
        return high._replace(v=sunk, pitch=dice(85, 135), curl=dice(0.1, 0.6)), high, True
    length = float(np.clip(stage.span(dice(0.2, 0.45))[1], 0.3, 0.95))
    bottom = float(np.clip(v + length * dice(0.35, 0.65), 0.6, 0.98))
    top, drift = max(0.03, bottom - length), dice.around(0.08)
    if dice.chance(0.3):  # the hand lies across the body like a shelf
        roll = -p.side * dice(55, 95)
        low = p.palm_at(u, bottom, roll=roll, pitch=dice(10, 50), twist=dice(30, 90), **fingers)
        high = p.palm_at(u + drift, top, roll=roll * dice(0.4, 0.95), twist=dice(0, 70), **fingers)
    else:
        roll = -p.side * dice(-10, 35)
        low = p.palm_at(u, bottom, roll=roll, pitch=dice(65, 120), twist=twist, **fingers)
        high = p.palm_at(u + drift, top, roll=roll, pitch=dice(-15, 35), twist=twist, **fingers)
    return low._replace(z=low.z * dice(0.88, 1.05)), high._replace(z=high.z * dice(1, 1.15)), False


def swipe_up(p: Performer) -> None:
    low, high, wrist = _low_and_high(p)
    prepare(p, low, hurry=0.05 if wrist else 0.2)
    seconds = p.dice(0.18, 0.45) if wrist else p.dice.scale(0.25, 0.8)
    p.stroke("swipe_up", high, seconds, z=-p.stage.reach * p.dice(0.04, 0.22) * (not wrist))


def swipe_down(p: Performer) -> None:
    low, high, wrist = _low_and_high(p)
    prepare(p, high, hurry=0.15)
    if not wrist and p.dice.chance(0.45):
        low = low._replace(v=low.v + p.dice(0.1, 0.35))  # out through the bottom edge
    seconds = p.dice(0.18, 0.45) if wrist else p.dice.scale(0.25, 0.85)
    p.stroke("swipe_down", low, seconds, z=-p.stage.reach * p.dice(0.04, 0.22) * (not wrist))


def wave(p: Performer) -> None:
    dice = p.dice
    u, v = _spot(p)
    open_hand = {"curl": dice(0, 0.15), "tuck": dice(0, 0.15), "spread": dice(0.3, 1)}
    middle = p.palm_at(u, v, roll=dice.around(18), pitch=dice(0, 25), **open_hand)
    prepare(p, middle, hurry=0.65)
    roll, slide, twist = dice(8, 32), min(0.16, p.stage.span(dice.scale(0.006, 0.08))[0]), 0.0
    if dice.chance(0.2):
        roll, twist = roll * 0.6, dice(25, 60)
    beat, way, start = dice.scale(0.13, 0.34), dice.sign(), p.now
    for _ in range(max(4, round(dice(1, 2.6) / beat))):
        swing = (way := -way) * dice(0.75, 1.2)
        pose = middle._replace(
            u=middle.u + swing * slide,
            v=middle.v + dice.around(0.012),
            roll=middle.roll + swing * roll,
            twist=swing * twist,
        )
        p.move(pose, beat * dice(0.88, 1.12))
    p.strokes.append(Stroke("wave", start, p.now))
    p.move(middle, beat)


def push(p: Performer) -> None:
    dice, stage = p.dice, p.stage
    u, v = _spot(p)
    depth = stage.reach * 1.25 if stage.close_up else stage.distance - dice(0.04, 0.18)
    open_hand = {"curl": dice(0, 0.15), "tuck": dice(0, 0.15), "spread": dice(0.1, 1)}
    roll = dice.around(20)
    start = p.palm_at(u, v + dice(0, 0.08), z=depth, roll=roll, pitch=dice(-10, 35), **open_hand)
    prepare(p, start._replace(curl=dice(0, 0.35), twist=dice.around(25)), hurry=0.35)
    near = max(depth - 0.55, depth / dice(1.4, 2.6), stage.focal * HAND_M / stage.height / 1.3)
    near = min(near, depth / 1.35)
    # Aimed at the camera the hand stays in place; aimed straight ahead it drifts outward.
    outward = dice(0.3, 1.4)
    u = float(np.clip(0.5 + (u - 0.5) * outward + dice.around(0.05), 0.15, 0.85))
    v = float(np.clip(v + dice(-0.18, 0.06), 0.3, 0.75))
    end = p.palm_at(u, v, z=near, roll=roll + dice.around(12), pitch=dice(-10, 20), **open_hand)
    p.stroke("push", end, dice.scale(0.35, 1.3))


def retract(p: Performer) -> None:
    """Stay a while or not, perhaps come back the way the stroke went, and drop the hand."""
    dice, label = p.dice, p.strokes[-1].label
    if dice.chance(0.6 if label == "push" or p.stage.close_up else 0.15):
        p.wait(0.6, 1.8)
    elif dice.chance(0.65):
        p.wait(0.05, 0.45)
    if label != "wave" and dice.chance(0.5 if label == "push" else 0.25) and p.hand.v < 1:
        u, v = _spot(p)
        depth = (p.stage.reach + p.stage.distance) / 2
        eased = p.palm_at(u, max(v, 0.6) + 0.12, z=depth, pitch=dice(10, 50), curl=0.4, tuck=0.5)
        p.move(eased, dice(0.5, 0.9))
    p.lower()


GESTURES: dict[str, Callable[[Performer], None]] = {
    "swipe_left": partial(swipe_across, label="swipe_left", way=1),
    "swipe_right": partial(swipe_across, label="swipe_right", way=-1),
    "swipe_up": swipe_up,
    "swipe_down": swipe_down,
    "wave": wave,
    "push": push,
}

"""The four swipes, in the many ways that people make them."""

import numpy as np

from gestured_training.render import shapes
from gestured_training.render.performer import Hand, Performer


def prepare(p: Performer, pose: Hand, hurry: float = 0.25, longest: float = 1.1) -> None:
    """Bring the hand to the start. Coming from an earlier stroke, this is the return stroke."""
    dice = p.dice
    if p.resting:
        p.move(pose, dice(0.3, 0.85), u=dice.around(0.05), z=dice(0, 0.06))
    else:
        slack = dict.fromkeys(shapes.FINGERS, dice(0, 0.4))
        p.move(pose, dice(0.5, 1), v=dice(0, 0.15), z=dice(0.02, 0.08), **slack)
    if not dice.chance(hurry):
        p.move(p.nudged(dice.around(0.01), dice.around(0.012)), dice.scale(0.1, longest))


def _fingers(p: Performer) -> tuple[shapes.Shape, bool]:
    """A flat hand or two fingers; and whether it is the fingers, which move more deliberately."""
    if p.dice.chance(0.45 if p.stage.close_up else 0.35):
        return shapes.pointing(p.dice, None if p.stage.close_up else 2), True
    return shapes.flat(p.dice), False


def _flicks(p: Performer) -> bool:
    return p.dice.chance(0.65 if p.hovers else 0.4 if p.stage.close_up else 0.06)


def _flick(p: Performer, label: str, right: float, down: float, **turn: float) -> None:
    """A raised, loosely closed hand is thrown open one way."""
    dice = p.dice
    if not (p.hovers and p.resting and dice.chance(0.4)):
        start = {"roll": -p.side * dice(-10, 35), "pitch": dice(0, 75), "twist": dice(0, 80)}
        if label == "swipe_up" and turn["twist"] > 90:
            start |= {"pitch": dice(50, 90), "twist": turn["twist"]}
        shut = dice.pick((shapes.loose_fist, shapes.beak))(dice)
        near = p.hovers and p.resting and dice.chance(0.6)
        pose = p.nudged(**start, **shut) if near else p.palm_at(*p.spot(), **start, **shut)
        prepare(p, pose, hurry=0.1)
    if dice.chance(0.4):  # it is drawn back first
        back = dice(0.1, 0.35)
        p.move(p.nudged(-right * back, -down * back, roll=p.hand.roll * 0.5), dice(0.2, 0.5))
    shape = (
        shapes.pointing(dice) if p.stage.close_up and dice.chance(0.6) else shapes.open_hand(dice)
    )
    size = dice(0, 0.4) if p.stage.close_up else 1
    end = p.nudged(right * size, down * size, -dice(0, 0.06) * size, **turn, **shape)
    closed = p.hand
    p.stroke(label, end, dice(0.15, 0.5))
    if dice.chance(0.35):  # it springs back
        p.wait(0, 0.2)
        p.move(closed, dice(0.25, 0.55))


def swipe_across(p: Performer, label: str, way: int) -> None:
    """`way` is 1 toward the picture's right, which is the performer's left."""
    dice, stage = p.dice, p.stage
    if dice.chance(0.35):
        p.use(-way)  # many sweep inward, across the chest
    inward = way != p.side
    if _flicks(p):
        twist = dice.pick((dice(120, 180), dice(0, 90))) if inward else dice(-50, 50)
        turn = {"roll": way * dice(40, 100), "pitch": dice(0, 45), "twist": twist}
        _flick(p, label, way * dice.scale(0.025, 0.22), dice(-0.02, 0.06), **turn)
        return
    u, v = p.spot()
    fingers, deliberate = _fingers(p)
    style = dice(0, 1)
    if style < (0.2 if deliberate else 0.45):  # thumb up, the fingers swing past the camera
        across = {"roll": -p.side * dice(50, 95), "pitch": dice(0, 45), "twist": dice(140, 185)}
        out = {"roll": -p.side * dice(30, 90), "pitch": dice(85, 160), "twist": dice(120, 180)}
        first, last = (out, across) if inward else (across, out)
    else:  # the fingers stay up, and lean with the stroke
        twist = dice(-20, 50) if deliberate else dice(10, 110) if inward else dice(-70, 110)
        lean = dice.pick((20, 45, 70))
        first = {"roll": -way * dice(-15, lean), "pitch": dice(0, 45), "twist": twist}
        last = {"roll": way * dice(0, lean * 1.4), "pitch": dice(0, 45)}
        last["twist"] = twist + dice(-20, 60) * (1 if inward else -1)
    if dice.chance(0.65 if stage.close_up else 0.15):  # from the wrist
        if style >= 0.45 or deliberate:
            first = {"roll": -way * dice(0, 55), "pitch": dice(0, 30), "twist": dice(10, 100)}
            last = {"roll": way * dice(50, 100), "pitch": dice(0, 35), "twist": dice(30, 130)}
        prepare(p, p.palm_at(u, v, **first, **fingers), hurry=0.1)
        end = p.nudged(way * dice(0.01, 0.1), dice(0, 0.03), **last)
        p.stroke(label, end, dice(0.2, 0.55), pitch=dice(0, 30))
        return
    metres = dice(0.15, 0.45) if deliberate else dice(0.2, 0.65)
    length = min(0.95, stage.span(metres)[0])
    centre = u + dice(0, 0.9) * (stage.neck[0] - u) + dice.around(0.06)
    start = float(np.clip(centre - way * length / 2, 0.06, 0.94))
    prepare(p, p.palm_at(start, v, **first, **fingers), hurry=0.12 if deliberate else 0.3)
    sag = dice(-0.05, 0.06) if deliberate else dice(-0.07, 0.14)
    v = min(0.9, v + stage.span(sag * metres / 0.4)[1])
    end = p.palm_at(start + way * length, v, z=stage.reach * dice(0.92, 1.2), **last, **fingers)
    bow = {"v": stage.span(dice(-0.12, 0.06) * metres)[1], "z": -stage.reach * dice(0, 0.2)}
    p.stroke(label, end, dice.scale(0.35, 1.2) if deliberate else dice.scale(0.22, 0.95), **bow)


def _low_and_high(p: Performer, palm_up: bool) -> tuple[Hand, Hand, float]:
    """The two ends of a vertical swipe, and how long it takes."""
    dice, stage = p.dice, p.stage
    u, v = p.spot()
    fingers, deliberate = _fingers(p)
    twist = dice(140, 190) if palm_up else dice(-15, 35)
    if dice.chance(0.65 if stage.close_up else 0.2):  # from the wrist
        v = v if stage.close_up or dice.chance(0.5) else dice(0.6, 0.78)
        high = p.palm_at(u, v, roll=dice.around(22), pitch=dice(-15, 15), twist=twist, **fingers)
        sunk = min(0.98, high.v + stage.span(dice(0, 0.06))[1])
        low = high._replace(v=sunk, pitch=dice(80, 135), knuckles=dice(0, 0.6))
        return low, high, dice(0.18, 0.5)
    length = min(0.85, stage.span(dice(0.15, 0.35) if deliberate else dice(0.18, 0.48))[1])
    bottom = min(dice(0.8, 0.97), v + length * dice(0.35, 0.7))
    top, drift = max(0.08, bottom - length), stage.span(dice.around(0.05))[0]
    if dice.chance(0.3):  # the hand lies across the body like a shelf
        roll, twist = -p.side * dice(50, 95), dice(200, 270) if palm_up else dice(40, 130)
        low = p.palm_at(u, bottom, roll=roll, pitch=dice(10, 50), twist=twist, **fingers)
        roll, twist = roll * dice(0.5, 1), twist - dice(0, 45)
        high = p.palm_at(u + drift, top, roll=roll, pitch=dice(0, 30), twist=twist, **fingers)
    else:
        roll = -p.side * dice(-10, 35)
        pitch = dice(10, 90) if deliberate else dice(55, 120)
        low = p.palm_at(u, bottom, roll=roll, pitch=pitch, twist=twist, **fingers)
        high = p.palm_at(u + drift, top, roll=roll, pitch=dice(-15, 35), twist=twist, **fingers)
    low, high = low._replace(z=low.z * dice(0.88, 1.05)), high._replace(z=high.z * dice(1, 1.15))
    return low, high, dice.scale(0.35, 1.1) if deliberate else dice.scale(0.25, 0.85)


def swipe_up(p: Performer) -> None:
    dice = p.dice
    if _flicks(p):
        turn = {"roll": dice.around(20), "pitch": dice(-20, 20), "twist": dice(-10, 60)}
        turn["twist"] += 130 * dice.chance(0.35)
        _flick(p, "swipe_up", dice.around(0.03), -dice(0.09, 0.22), **turn)
        return
    low, high, seconds = _low_and_high(p, palm_up=dice.chance(0.6))
    prepare(p, low, hurry=0.12 if p.plain else 0.28)
    if low.v > high.v + 0.2 and not p.plain and dice.chance(0.25):
        high = high._replace(v=high.v - dice(0.05, 0.25))  # out through the top edge
    p.stroke("swipe_up", high, seconds, z=-p.stage.reach * dice(0, 0.18))


def swipe_down(p: Performer) -> None:
    dice = p.dice
    if _flicks(p):
        turn = {"roll": dice.around(25), "pitch": dice(95, 150), "twist": dice(-10, 40)}
        _flick(p, "swipe_down", dice.around(0.03), dice(0.02, 0.12), **turn)
        return
    low, high, seconds = _low_and_high(p, palm_up=False)
    prepare(p, high, hurry=0.15)
    if low.v > high.v + 0.2 and dice.chance(0.4):
        low = low._replace(v=low.v + dice(0.1, 0.3))  # out through the bottom edge
    p.stroke("swipe_down", low, seconds, z=-p.stage.reach * dice(0, 0.2))

"""What a raised hand does that is not a command."""

import numpy as np

from gestured_training.render import shapes
from gestured_training.render.performer import Performer
from gestured_training.render.stage import Floats


def _show(p: Performer, shape: shapes.Shape, **pose: float) -> None:
    dice = p.dice
    turn = {"roll": -p.side * dice(-15, 35), "pitch": dice(0, 45), "twist": dice(-10, 60)}
    hand = p.palm_at(*p.spot(), **(turn | pose), **shape)
    p.move(hand, dice(0.3, 0.9), u=dice.around(0.05), z=dice(0, 0.06))


def _put_away(p: Performer) -> None:
    p.wait(0, 0.5)
    p.lower(0.35, 1)


def _wander(p: Performer, seconds: float) -> None:
    dice = p.dice
    size, hertz, lean = dice.scale(0.015, 0.14), dice.scale(0.15, 0.5), dice(0, 250)
    size = min(size, 0.2 / max(p.stage.span(1)))

    def path(times: Floats) -> dict[str, Floats]:
        # The pace varies, with near stops, as it does when a pointer goes from thing to thing.
        pace = np.maximum(0.05, 1 + dice(0, 1) * dice.drift(times, 1, 0.7)[:, 0])
        x, y, z = dice.drift(np.cumsum(pace) * times[1], 3, hertz).T * size
        return {"u": x, "v": 0.7 * y, "z": 0.2 * z, "roll": lean * x, "pitch": lean * y}

    p.trace(seconds, path)


def point(p: Performer) -> None:
    """A finger or two as a pointer."""
    dice, fingers = p.dice, p.dice.pick((1, 2))
    _show(p, shapes.pointing(dice, fingers), pitch=dice(0, 70))
    for _ in range(dice.pick((1, 1, 2))):
        if dice.chance(0.7):
            _wander(p, dice(1.2, 3) * p.lingers)
        else:  # from one thing to the next; with two fingers, a long way would be a swipe
            for _ in range(dice.pick((2, 3))):
                (u, v), hand, share = p.spot(), p.hand, dice(0.4, 1) / fingers
                turn = {"roll": hand.roll + dice.around(25), "pitch": dice(0, 70)}
                to = hand._replace(u=hand.u + share * (u - hand.u + dice.around(0.1)), **turn)
                p.move(to._replace(v=hand.v + share * (v + 0.12 - hand.v)), dice(0.4, 1.1))
                p.wait(0, 0.4)
        if dice.chance(0.25):
            _click(p)
        elif dice.chance(0.3):
            p.move(p.nudged(dice.around(0.03), **shapes.pointing(dice)), dice(0.2, 0.5))
    _put_away(p)


def _click(p: Performer) -> None:
    dice, up = p.dice, p.hand
    bend = dice(0.1, 0.6)
    down = p.nudged(0, dice(0, 0.02), -dice(0, 0.04), pitch=up.pitch + dice(0, 35))
    down = down._replace(fore=up.fore + bend, middle=up.middle + bend, knuckles=dice(0.2, 0.9))
    for _ in range(dice.pick((1, 1, 2))):
        p.move(down, dice(0.12, 0.35))
        p.move(up, dice(0.12, 0.4))


def click(p: Performer) -> None:
    _show(p, shapes.pointing(p.dice))
    for _ in range(p.dice.pick((1, 2))):
        p.wait(0.1, 0.8)
        _click(p)
    if p.dice.chance(0.5):
        _wander(p, p.dice(0.5, 1.2))
    _put_away(p)


def drum(p: Performer) -> None:
    dice = p.dice
    _show(p, shapes.open_hand(dice), pitch=dice(0, 80), twist=dice.pick((0, 0, 30, 150)))
    hertz, lag, depth = dice(1.3, 4), dice.sign() * dice(0.7, 2.2), dice(0.1, 0.3)

    def path(times: Floats) -> dict[str, Floats]:
        ramp, (x, y) = np.minimum(1, times * 4), dice.drift(times, 2, 0.6).T * 0.006
        return {"u": x, "v": y} | {
            name: depth * ramp * (1 + np.sin(2 * np.pi * hertz * times + lag * place))
            for place, name in enumerate(shapes.FINGERS)
        }

    p.trace(dice(1.2, 2.6), path)
    p.lower(0.35, 1)


def beckon(p: Performer) -> None:
    dice = p.dice
    shape = shapes.flat(dice) if dice.chance(0.65) else shapes.pointing(dice)
    palm_up = dice.chance(0.7)
    _show(p, shape, pitch=dice(10, 60), twist=dice(130, 190) if palm_up else dice(0, 30))
    out, beat = p.hand, dice.scale(0.15, 0.4)
    curled = {name: min(1, getattr(out, name) + dice(0.3, 0.5)) for name in shapes.FINGERS}
    tipped = out.pitch + dice(0, 35) * (-1 if palm_up else 1)
    inward = p.nudged(away=dice(0, 0.06), pitch=tipped, knuckles=dice(0.3, 0.9), **curled)
    for _ in range(dice.pick((2, 3, 4))):
        p.move(inward, beat)
        p.move(out, beat)
    p.lower(0.35, 1)


def pull(p: Performer) -> None:
    """A hand held out, and drawn back to the body."""
    dice, stage = p.dice, p.stage
    shape = shapes.flat(dice) if dice.chance(0.55) else shapes.pointing(dice, 2)
    turn = dice.pick(
        (
            {"roll": -p.side * dice(40, 95), "pitch": dice(0, 60), "twist": dice(140, 190)},
            {"roll": -p.side * dice(-10, 40), "pitch": dice(10, 70), "twist": dice(140, 190)},
            {"pitch": dice(25, 70)},
        )
    )
    _show(p, shape, z=stage.reach * dice(0.65, 0.9), **turn)
    p.wait(0, 0.5)
    hand, depth = p.hand, stage.distance - dice(0.03, 0.12)
    inward = (stage.neck[0] - hand.u) * dice(0, 0.5)
    back = hand._replace(u=hand.u + inward, v=hand.v + dice.around(0.06), z=depth)
    p.move(back._replace(pitch=hand.pitch * dice(0, 1), knuckles=dice(0, 0.7)), dice(0.4, 1.2))
    _put_away(p)


def poke(p: Performer) -> None:
    """A finger or two, moved toward the camera. Only a palm is a push."""
    dice, stage = p.dice, p.stage
    depth = stage.reach * 1.2 if stage.close_up else stage.distance - dice(0.04, 0.2)
    _show(p, shapes.pointing(dice, dice.pick((1, 2, 2))), z=depth)
    p.wait(0, 0.6)
    there = p.nudged(away=-depth * dice(0.15, 0.4), pitch=dice(0, 70))
    p.move(there._replace(v=there.v + dice(-0.05, 0.12)), dice(0.3, 1.1))
    p.wait(0, 0.8)
    _put_away(p)


def fidget(p: Performer) -> None:
    """A raised hand goes from one closed or pointing shape to another, and never opens."""
    dice = p.dice
    _show(p, shapes.pointing(dice), pitch=dice(0, 70))
    for shape in (shapes.loose_fist, shapes.pointing, shapes.loose_fist)[: dice.pick((1, 2, 3))]:
        p.wait(0.1, 0.9)
        turn = {"roll": p.hand.roll + dice.around(20), "pitch": dice(0, 70)}
        tucked = shape(dice) | {"thumb": dice(0.55, 1)}
        p.move(p.nudged(dice.around(0.03), dice.around(0.03), **turn, **tucked), dice(0.2, 0.6))
    p.wait(0.2, 0.8)
    _put_away(p)


def roll(p: Performer) -> None:
    """The forearm lies across the body, and the hand rolls over, forward or back."""
    dice = p.dice
    shape = dice.pick((shapes.flat, shapes.relaxed, shapes.pointing))(dice)
    _show(p, shape, roll=-p.side * dice(45, 100), pitch=dice(0, 40), twist=dice(90, 200))
    radius, hertz, way, first = dice(0.015, 0.08), dice(0.9, 2.4), dice.sign(), dice(0, 6.3)
    rocking, skew = dice(5, 30), dice.around(0.25)

    def path(times: Floats) -> dict[str, Floats]:
        angle = first + 2 * np.pi * hertz * times
        up, out = np.sin(angle), way * np.cos(angle)
        return {
            "u": radius * skew * up,
            "v": -radius * up,
            "z": -radius * out,
            "roll": p.side * rocking * up,
            "pitch": rocking * out,
            "twist": rocking * up * way,
        }

    p.trace(dice(1.2, 2.6), path)
    p.lower(0.35, 1)


def turn_knob(p: Performer) -> None:
    """The hand turns about its own middle."""
    dice = p.dice
    shape = dice.pick((shapes.claw, shapes.claw, shapes.claw, shapes.open_hand))(dice)
    (u, v), way, by = p.spot(), dice.sign(), dice(50, 130)
    pose = {"pitch": dice(5, 65), "twist": dice(-10, 30)} | shape
    first = -way * by * dice(0.1, 0.7)
    start = p.palm_at(u, v, roll=first, **pose)
    middle = p.palm_at(u, v, roll=first + way * by / 2, **pose)
    end = p.palm_at(u, v, roll=first + way * by, **pose)
    if dice.chance(0.3):  # about the forearm instead
        start, middle, end = (middle._replace(twist=twist) for twist in (0, 75, 150)[::way])
    bow = {"u": middle.u - (start.u + end.u) / 2, "v": middle.v - (start.v + end.v) / 2}
    p.move(start, dice(0.35, 0.8))
    for again in range(dice.pick((1, 1, 1, 2))):
        if again:
            p.move(start, dice(0.4, 0.7), **bow)
        p.wait(0, 0.4)
        p.move(end, dice(0.4, 1.1), **bow)
    _put_away(p)


def count(p: Performer) -> None:
    dice = p.dice
    order = dice.pick(
        ((*shapes.FINGERS, "thumb"), (*shapes.FINGERS, "thumb"), ("thumb", *shapes.FINGERS))
    )
    steps = [shapes.fist(dice) | {"spread": dice(0.4, 1)}]
    for name in order[: dice.pick((2, 3, 4, 5))]:
        steps.append(steps[-1] | {name: dice(0, 0.12)})
    if dice.chance(0.25):
        steps.reverse()
    _show(p, steps[0], pitch=dice(0, 25), twist=dice.pick((0, 0, 20, 170)))
    beat = dice(0.1, 0.55)
    for shape in steps[1:]:
        p.wait(beat * 0.6, beat)
        p.move(p.nudged(dice.around(0.008), dice.around(0.008), **shape), dice(0.12, 0.3))
    p.wait(0, 0.3)
    p.lower(0.35, 1)


def show(p: Performer) -> None:
    """Some other shape, held up and perhaps moved a little. Or half a gesture."""
    dice = p.dice
    ring = {"fore": 0.35, "knuckles": 0.2, "pinch": 1}
    horns = shapes.fist(dice) | {"little": 0.05, dice.pick(("fore", "thumb")): 0.05}
    three = shapes.pointing(dice, 2) | {"ring": dice(0, 0.2), "spread": dice(0.4, 1)}
    odd = (shapes.fist(dice), shapes.open_hand(dice) | ring, horns, three)
    if dice.chance(0.2):  # an open hand that does not stay, or does not face the camera
        facing = dice.chance(0.5)
        _show(p, shapes.flat(dice), twist=dice(0, 40) if facing else dice(70, 180))
        p.wait(0, 0.15 if facing else 1.5)
    else:
        _show(p, dice.pick(odd) if dice.chance(0.4) else shapes.anyhow(dice))
        if dice.chance(0.5):
            p.move(p.nudged(*(dice.around(0.04) for _ in range(3))), dice(0.3, 0.8))
        if dice.chance(0.3):
            other = dice.pick((shapes.loose_fist, shapes.pointing))(dice)
            p.move(p.nudged(dice.around(0.03), dice.around(0.03), **other), dice(0.25, 0.7))
        p.wait(0.1, 1.6)
    p.lower(0.45, 1.2)


def flap(p: Performer) -> None:
    """The fingers open and close again and again."""
    dice = p.dice
    closed, opened = shapes.closed_and_open(dice)
    _show(p, closed)
    beat = dice(0.12, 0.28)
    for shape in (opened, closed) * dice.pick((2, 2, 3)):
        p.move(p.nudged(dice.around(0.005), dice.around(0.005), **shape), beat * dice(0.85, 1.15))
    _put_away(p)


ACTIONS = (
    *(point,) * 4,
    *(show,) * 3,
    *(pull, roll, turn_knob, drum, click) * 2,
    beckon,
    count,
    fidget,
    flap,
    poke,
)

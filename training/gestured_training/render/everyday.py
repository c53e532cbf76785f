"""Movement that is not a command."""

from collections.abc import Callable

from gestured_training.render import lookalikes, shapes
from gestured_training.render.performer import Body, Performer


def _fiddle(p: Performer, metres: float, beat: float, seconds: float) -> None:
    """Small uneven movements about where the hand is."""
    dice, centre, end = p.dice, p.hand, p.now + seconds
    across, down = p.stage.span(metres, centre.z)
    while p.now < end:
        curl = dice.around(0.2)
        pose = centre._replace(
            u=centre.u + dice.around(across),
            v=centre.v + dice.around(down),
            roll=centre.roll + dice.around(9),
            twist=centre.twist + dice.around(20),
            **{name: getattr(centre, name) + curl for name in shapes.FINGERS},
        )
        p.move(pose, beat * dice.scale(0.6, 1.7))


def _glance(p: Performer, size: float = 1) -> None:
    around = p.dice.around
    body = Body(around(0.03), around(0.015), around(0.04), around(0.1), around(0.9), around(0.4))
    p.shift(Body(*(part * size for part in body)), p.dice(0.3, 0.9))


def sit(p: Performer) -> None:
    p.wait(1, 2)


def look_around(p: Performer) -> None:
    beat = p.dice.scale(0.3, 1)
    for _ in range(p.dice.pick((2, 3, 5))):
        _glance(p, 1.3)
        p.wait(beat * 0.7, beat * 1.3)


def lean(p: Performer) -> None:
    """Sideways, toward the camera or away, or up out of the seat."""
    dice = p.dice
    for _ in range(dice.pick((1, 2, 3))):
        x = dice.around(dice.pick((0.05, 0.2, 0.45)))
        y = dice.around(dice.pick((0.03, 0.03, 0.25)))
        z = dice.around(dice.pick((0.05, 0.3))) * p.stage.distance
        p.shift(Body(x, y, z, x * dice(0, 1.5), dice.around(0.7), dice.around(0.3)), dice(0.5, 1.2))
        p.wait(0.7, 1.5)
    p.shift(Body(), dice(0.6, 1.2))
    p.wait(0.7, 1.1)


def touch_face(p: Performer) -> None:
    """The chin, the nose, an eye or the glasses."""
    dice = p.dice
    _glance(p, 0.5)
    p.move(p.by_head(dice(-0.02, 0.08), dice(0, 0.15)), dice(0.4, 0.9))
    _fiddle(p, dice.scale(0.003, 0.025), dice.scale(0.12, 0.5), dice(0.2, 2))
    p.lower(0.28, 1)


def groom(p: Performer) -> None:
    """Scratch the head, or brush the hair back."""
    dice = p.dice
    _glance(p, 0.7)
    p.move(p.by_head(dice(0, 0.12), dice(0.14, 0.28), roll=-p.side * dice(20, 90)), dice(0.5, 1))
    if dice.chance(0.5):
        _fiddle(p, 0.018, dice(0.1, 0.25), dice(0.6, 1.8))
    else:
        back = p.by_head(dice(0.08, 0.15), dice(0.05, 0.27))
        p.move(back._replace(z=p.stage.distance + 0.03), dice(0.5, 1.1), v=-0.06)
    p.lower(0.5, 1)


def phone(p: Performer) -> None:
    dice = p.dice
    grip = shapes.claw(dice) | {"holds": 1, "twist": dice(90, 180)}
    if dice.chance(0.5):
        u = p.stage.neck[0] + p.side * dice(0, 0.2)
        p.move(p.palm_at(u, dice(0.65, 0.95), pitch=dice(10, 50), **grip), dice(0.5, 0.9))
        _fiddle(p, 0.01, 0.4, dice(0.3, 1.2))
    if p.resting or dice.chance(0.6):
        _glance(p)
        p.move(p.by_head(dice(0.07, 0.12), dice(0.04, 0.12), **grip), dice(0.45, 1), z=-0.06)
        _fiddle(p, 0.005, 0.6, dice(0.8, 2))
    p.lower(0.5, 1)


def drink(p: Performer) -> None:
    dice = p.dice
    grip = shapes.claw(dice) | {"holds": 1, "roll": -p.side * dice(40, 90)}
    cup = p.by_head(dice(0, 0.05), dice(0, 0.07), **grip)
    cup = cup._replace(z=cup.z - 0.06)
    p.move(cup, dice(0.6, 1.1), z=-dice(0, 0.1))
    p.shift(Body(nod=-0.4, z=0.03), 0.6)
    p.move(cup._replace(v=cup.v - dice(0.02, 0.12), pitch=-30), dice(0.5, 1.2))
    p.shift(Body(), 0.6)
    p.move(cup, dice(0.3, 0.6))
    p.lower(0.6, 1.1)


def steer(p: Performer) -> None:
    """Fists that follow a wheel."""
    dice = p.dice

    def turn() -> None:
        if not p.stage.wheel:  # from straight ahead, only its top is in view
            u = p.stage.neck[0] + p.side * p.stage.span(dice(0.05, 0.17))[0]
            p.move(p.palm_at(u, dice(0.7, 0.92), pitch=45, **shapes.fist(dice)), dice(0.5, 1))
        for _ in range(dice.pick((2, 3))):
            by = dice.around(1)
            down = by * dice.around(0.08)
            p.move(p.nudged(0.09 * by, down, roll=p.hand.roll + 30 * by), dice(0.5, 1.1))
        p.lower(0.5, 1)

    if not p.hovers:
        with p.other_hand():
            turn()
    turn()


def talk(p: Performer) -> None:
    """One loose hand or both."""
    dice = p.dice
    _glance(p, 0.6)
    size, beat, seconds = dice(0.015, 0.07), dice(0.25, 0.6), dice(0.4, 2.6)
    v = min(1, p.stage.neck[1] + p.stage.span(dice(-0.05, 0.35))[1])

    def gesticulate() -> None:
        u = p.stage.neck[0] + p.side * p.stage.span(dice(0.03, 0.4))[0]
        loose = {"roll": dice.around(70), "pitch": dice(10, 90), "twist": dice(10, 190)}
        shape = dice.pick((shapes.relaxed, shapes.relaxed, shapes.flat, shapes.claw))(dice)
        p.move(p.palm_at(u, v, **loose, **shape), dice(0.4, 0.8))
        _fiddle(p, size, beat, seconds)
        p.lower()

    if not p.one_handed and dice.chance(0.6):
        with p.other_hand():
            gesticulate()
    gesticulate()


def stretch(p: Performer) -> None:
    """The arms go up and out, slowly."""
    dice = p.dice
    across, up, rise, held = dice(0.1, 0.4), dice(0.1, 0.5), dice(0.7, 1.4), dice(0.3, 1.5)
    p.shift(Body(z=dice(0, 0.12), nod=-dice(0, 0.4), tilt=dice.around(0.15)), rise)

    def extend() -> None:
        p.move(p.by_head(across, up, twist=dice(0, 180)), rise, u=-p.side * dice(0, 0.1))
        _fiddle(p, 0.02, 0.7, held)
        p.lower(0.6, 1.3)

    if not p.one_handed and dice.chance(0.8):
        with p.other_hand():
            extend()
    extend()
    p.shift(Body(), 0.6)


def reach(p: Performer) -> None:
    """For a seat belt, a mirror, the gear lever, the screen or something on the desk."""
    dice = p.dice
    way = -p.stage.wheel or p.side * dice.pick((1, 1, -1))
    p.shift(Body(x=way * dice(0.02, 0.15), tilt=way * 0.15, turn=way * 0.7), 0.8)
    pose = {"roll": way * dice(0, 80), "pitch": dice(20, 90), "twist": dice(0, 120)}
    shape = dice.pick((shapes.relaxed, shapes.loose_fist, shapes.pointing, shapes.claw))(dice)
    u = 0.5 + way * (dice(-0.05, 0.5) if p.stage.wheel else dice(0.3, 0.75))
    depth = p.stage.reach * dice(0.6, 1.1)
    p.move(p.palm_at(u, dice(0.2, 1.1), z=depth, **pose, **shape), dice(0.5, 1.2), v=0.08)
    _fiddle(p, 0.012, 0.4, dice(0.3, 1.5))
    p.shift(Body(), 0.8)
    p.lower(0.5, 1.2)


def passer_by(p: Performer) -> None:
    start = p.now
    p.wait(1.2, 3)
    p.passers.append((start, p.now))


def jolt(p: Performer) -> None:
    """The camera is knocked or a light is switched."""
    p.wait(0.2, 0.8)
    p.jolts.append((p.dice.pick(("knock", "knock", "light")), p.now))
    p.wait(0.8, 1.5)


Action = Callable[[Performer], None]
SEATED: tuple[Action, ...] = (
    *(sit, steer, passer_by, jolt, drink, phone, stretch),
    *(look_around, lean, groom, reach) * 2,
    *(touch_face, talk) * 3,
    *lookalikes.ACTIONS,
)
DRIVING: tuple[Action, ...] = (*SEATED, *(steer, reach) * 7)
CLOSE_UP: tuple[Action, ...] = (jolt, talk, *lookalikes.ACTIONS)


def anything(p: Performer) -> None:
    if p.hovers and p.dice.chance(0.4):
        lookalikes.point(p)
    else:
        p.dice.pick(CLOSE_UP if p.stage.close_up else DRIVING if p.stage.wheel else SEATED)(p)

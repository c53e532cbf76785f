"""Movement that is not a command."""

from collections.abc import Callable

from gestured_training.render.performer import Body, Hand, Performer


def _by_head(p: Performer, across: float, up: float, **pose: float) -> Hand:
    """A palm this many metres out from the neck and above it, touching the head."""
    stage = p.stage
    depth = stage.distance - p.dice(0.03, 0.12)
    u = stage.neck[0] + p.side * stage.span(across, stage.distance)[0]
    v = stage.neck[1] - stage.span(up, stage.distance)[1]
    loose = {"curl": p.dice(0.2, 0.8), "tuck": p.dice(0.3, 0.9), "twist": p.dice(20, 110)}
    return p.palm_at(u, v, z=depth, **(loose | {"roll": -p.side * p.dice(0, 55)} | pose))


def _fiddle(p: Performer, metres: float, beat: float, seconds: float) -> None:
    """Small uneven movements about where the hand is."""
    dice, centre, end = p.dice, p.hand, p.now + seconds
    across, down = p.stage.span(metres, centre.z)
    while p.now < end:
        pose = centre._replace(
            u=centre.u + dice.around(across),
            v=centre.v + dice.around(down),
            roll=centre.roll + dice.around(9),
            twist=centre.twist + dice.around(20),
            curl=min(1, abs(centre.curl + dice.around(0.3))),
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
    p.move(_by_head(p, dice(-0.02, 0.08), dice(0, 0.15)), dice(0.4, 0.9))
    _fiddle(p, dice.scale(0.003, 0.025), dice.scale(0.12, 0.5), dice(0.2, 2))
    p.lower(0.45, 1)


def groom(p: Performer) -> None:
    """Scratch the head, or brush the hair back."""
    dice = p.dice
    _glance(p, 0.7)
    p.move(_by_head(p, dice(0, 0.12), dice(0.14, 0.28), roll=-p.side * dice(20, 90)), dice(0.5, 1))
    if dice.chance(0.5):
        _fiddle(p, 0.018, dice(0.1, 0.25), dice(0.6, 1.8))
    else:
        back = _by_head(p, dice(0.08, 0.15), dice(0.05, 0.27))
        p.move(back._replace(z=p.stage.distance + 0.03), dice(0.5, 1.1), v=-0.06)
    p.lower(0.5, 1)


def phone(p: Performer) -> None:
    dice = p.dice
    grip = {"curl": 0.55, "tuck": 0.6, "holds": 1.0}
    if dice.chance(0.5):
        u = p.stage.neck[0] + p.side * dice(0, 0.2)
        p.move(p.palm_at(u, dice(0.65, 0.95), pitch=dice(10, 50), **grip), dice(0.5, 0.9))
        _fiddle(p, 0.01, 0.4, dice(0.3, 1.2))
    if p.resting or dice.chance(0.6):
        _glance(p)
        p.move(_by_head(p, dice(0.07, 0.12), dice(0.04, 0.12), **grip), dice(0.45, 1), z=-0.06)
        _fiddle(p, 0.005, 0.6, dice(0.8, 2))
    p.lower(0.5, 1)


def drink(p: Performer) -> None:
    dice = p.dice
    cup = _by_head(p, dice(0, 0.05), dice(0, 0.07), roll=-p.side * dice(40, 90), holds=1, curl=0.6)
    cup = cup._replace(z=cup.z - 0.06)
    p.move(cup, dice(0.6, 1.1), z=-dice(0, 0.1))
    p.shift(Body(nod=-0.4, z=0.03), 0.6)
    p.move(cup._replace(v=cup.v - dice(0.02, 0.12), pitch=-30), dice(0.5, 1.2))
    p.shift(Body(), 0.6)
    p.move(cup, dice(0.3, 0.6))
    p.lower(0.6, 1.1)


def steer(p: Performer) -> None:
    """Fists that follow the top of a wheel."""
    dice, top = p.dice, p.dice(0.68, 0.9)
    for _ in range(dice.pick((3, 4, 5))):
        turn = p.side * 0.5 + dice.around(0.7)
        u = p.stage.neck[0] + p.stage.span(0.17 * turn)[0]
        v = top + p.stage.span(0.07 * turn**2)[1]
        p.move(p.palm_at(u, v, roll=35 * turn, pitch=45, curl=0.9, tuck=0.9), dice(0.5, 1.1))
        if dice.chance(0.3):
            p.side = -p.side
    p.lower()
    p.side = -p.side
    p.lower()


def talk(p: Performer) -> None:
    """Loose hands low in the picture."""
    dice = p.dice
    _glance(p, 0.6)
    u = p.stage.neck[0] + p.side * dice(0, 0.25)
    loose = {"roll": dice.around(70), "pitch": dice(20, 70), "twist": dice(0, 120)}
    p.move(p.palm_at(u, dice(0.75, 1.02), curl=0.4, tuck=0.5, **loose), dice(0.4, 0.8))
    _fiddle(p, dice(0.015, 0.05), dice(0.25, 0.55), dice(1, 2.5))
    p.lower()


def reach_aside(p: Performer) -> None:
    """For a seat belt, a mirror or something on the desk."""
    dice = p.dice
    p.shift(Body(x=p.side * dice(0.02, 0.15), tilt=p.side * 0.15, turn=p.side * 0.7), 0.8)
    edge = 0.5 + p.side * dice(0.4, 0.75)
    pose = {"roll": p.side * dice(20, 80), "pitch": dice(0, 60), "curl": 0.5, "tuck": 0.6}
    p.move(p.palm_at(edge, dice(0.25, 1), **pose), dice(0.7, 1.2), v=0.1)
    _fiddle(p, 0.012, 0.4, dice(0.3, 1.2))
    p.shift(Body(), 0.8)
    p.lower(0.7, 1.2)


def raise_and_lower(p: Performer) -> None:
    """A hand shown, moved a little or its fingers worked, and put away. Or half a gesture."""
    dice, stage = p.dice, p.stage
    u = dice(0.35, 0.65) if stage.close_up else stage.neck[0] + p.side * dice(0, 0.3)
    curl = dice.pick((0.1, 0.35, 0.6, 0.9))
    shape = {"curl": curl, "tuck": dice(curl, 1), "twist": dice(0, 60), "roll": dice.around(25)}
    p.move(p.palm_at(u, dice(0.5, 0.85), **shape), dice(0.5, 1))
    style = dice(0, 1)
    if style < 0.3:
        p.wait(0.1, 0.6)
        nudged = p.hand.u + dice.around(min(0.08, stage.span(0.06)[0]))
        p.move(p.hand._replace(u=nudged, z=p.hand.z * dice(0.94, 1.2)), dice(0.3, 0.7))
    elif style < 0.75:
        _fiddle(p, dice(0.003, 0.015), dice(0.3, 0.8), dice(0.6, 2.5))
    p.wait(0.1, 0.9)
    p.lower(0.65, 1.2)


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
    *(sit, steer, talk, reach_aside, passer_by, jolt, drink),
    *(look_around, lean, groom, phone, raise_and_lower) * 2,
    *(touch_face,) * 3,
)
CLOSE_UP: tuple[Action, ...] = (jolt, talk, *(raise_and_lower,) * 4)

"""What the fingers do. A shape is some fields of a `Hand`, drawn afresh each time."""

from gestured_training.render.stage import Dice

Shape = dict[str, float]
FINGERS = ("fore", "middle", "ring", "little")


def _shape(dice: Dice, first: float, second: float, others: float, **rest: float) -> Shape:
    curls = zip(FINGERS, (first, second, others, others), strict=True)
    usual = {"knuckles": 0, "pinch": 0, "oppose": dice(0, 0.5), "spread": dice(0, 0.7)}
    return {name: curl + dice.around(0.05) for name, curl in curls} | usual | rest


def open_hand(dice: Dice) -> Shape:
    curl = dice(-0.03, 0.14)
    return _shape(dice, curl, curl, curl, thumb=dice(0, 0.55), spread=dice(0, 1))


def flat(dice: Dice) -> Shape:
    curl, knuckles = dice(0, 0.2), dice(0, 0.4)
    spread = dice(0, dice.pick((0.3, 1)))
    return _shape(dice, curl, curl, curl, thumb=dice(0.1, 0.65), knuckles=knuckles, spread=spread)


def relaxed(dice: Dice) -> Shape:
    curl = dice(0.2, 0.45)
    return _shape(dice, curl * 0.8, curl, curl * 1.2, thumb=dice(0.3, 0.6), knuckles=dice(0, 0.3))


def fist(dice: Dice) -> Shape:
    curl = dice(0.85, 1)
    return _shape(dice, curl, curl, curl, thumb=dice(0.65, 1))


def loose_fist(dice: Dice) -> Shape:
    curl = dice(0.5, 0.95)
    pinch = dice(0.5, 1) * dice.chance(0.5)
    return _shape(dice, curl * dice(0.7, 1), curl, curl, thumb=dice(0.55, 1), pinch=pinch)


def pointing(dice: Dice, fingers: int | None = None) -> Shape:
    """With one finger or two."""
    straight, tucked = dice(0, 0.18), dice(0.65, 1)
    second = straight if (fingers or dice.pick((1, 2))) == 2 else tucked
    thumb = dice(0.6, 1) if dice.chance(0.8) else dice(0.1, 0.6)
    spread = dice(0, dice.pick((0.3, 0.3, 1)))
    return _shape(dice, straight, second, tucked, thumb=thumb, spread=spread, knuckles=dice(0, 0.4))


def claw(dice: Dice) -> Shape:
    curl = dice(0.2, 0.5)
    thumb = {"thumb": dice(0, 0.3), "oppose": dice(0.4, 1), "pinch": dice(0, 0.4)}
    return _shape(dice, curl, curl, curl, spread=dice(0.5, 1), knuckles=dice(0, 0.35), **thumb)


def thumb_out(dice: Dice) -> Shape:
    curl = dice(0.75, 1)
    return _shape(dice, curl, curl, curl, thumb=dice(0, 0.2), oppose=dice(0, 0.35))


def beak(dice: Dice) -> Shape:
    """All the fingertips on the thumb's."""
    bend = dice(0.1, 0.4)
    folded = {"knuckles": dice(0.85, 1.05) - bend, "spread": dice(-0.2, 0.1)}
    return _shape(dice, bend, bend, bend, thumb=0.3, pinch=dice(0.85, 1), **folded)


def anyhow(dice: Dice) -> Shape:
    return dice.pick((relaxed, relaxed, loose_fist, loose_fist, flat, pointing, claw))(dice)


def closed_and_open(dice: Dice) -> tuple[Shape, Shape]:
    """The ends of a zoom: the whole hand, or the thumb and a finger or two."""
    closed, wide = beak(dice), dice(-0.03, dice.pick((0.18, 0.18, 0.3)))
    closed["oppose"] = oppose = dice(0, 1)
    apart = {"thumb": dice(0, 0.2), "oppose": oppose, "knuckles": dice(0, 0.4)}
    style = dice(0, 1)
    if style < 0.48:
        closed = dice.pick((fist, loose_fist))(dice) if style < 0.12 else closed
        return closed, _shape(dice, wide, wide, wide, spread=dice(0.5, 1.1), **apart)
    # The other fingers are tucked in, or else stay out of the way, half open.
    tucked = dice(0.1, 0.5) if style < 0.54 else dice(0.6, 1)
    opened = _shape(dice, wide, wide if style > 0.8 else tucked, tucked, **apart)
    unused = FINGERS[2:] if style > 0.8 else FINGERS[1:]
    return closed | {name: opened[name] for name in unused}, opened

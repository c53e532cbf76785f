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


def anyhow(dice: Dice) -> Shape:
    return dice.pick((relaxed, relaxed, loose_fist, loose_fist, flat, pointing, claw))(dice)


def closed_and_open(dice: Dice) -> tuple[Shape, Shape]:
    """The ends of a zoom: the whole hand, or the thumb and a finger or two."""
    bend, wide, tucked = dice(0.1, 0.4), dice(-0.03, 0.18), dice(0.6, 1)
    beak = {"pinch": dice(0.85, 1), "knuckles": dice(0.85, 1.05) - bend, "spread": dice(-0.2, 0.1)}
    oppose = dice(0.2, 1)
    apart = {"thumb": dice(0, 0.2), "oppose": oppose, "knuckles": dice(0, 0.4)}
    style = dice(0, 1)
    if style < 0.5:
        closed = _shape(dice, bend, bend, bend, thumb=0.3, oppose=oppose, **beak)
        closed = dice.pick((fist, loose_fist))(dice) if style < 0.13 else closed
        return closed, _shape(dice, wide, wide, wide, spread=dice(0.5, 1.1), **apart)
    if style < 0.56:
        tucked = dice(0.1, 0.5)  # the other fingers stay out of the way, half open
    second = style > 0.85
    closed = _shape(
        dice, bend, bend if second else tucked, tucked, thumb=0.3, oppose=oppose, **beak
    )
    return closed, _shape(dice, wide, wide if second else tucked, tucked, **apart)

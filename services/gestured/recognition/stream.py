"""Which live recogniser a model needs."""

from gestured.cards import Card
from gestured.recognition.decisions import Options, Recogniser
from gestured.recognition.hands import HandsRecogniser
from gestured.recognition.windows import WindowRecogniser


def open_recogniser(card: Card, options: Options, resumed: bool = False) -> Recogniser:
    options.check(card)
    return (HandsRecogniser if card.input.patch else WindowRecogniser)(card, options, resumed)

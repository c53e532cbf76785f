"""Give a shipped release the rendered examples that teaching would otherwise have to make.

python training/experiments/keep_examples.py NAME
"""

import sys

from gestured.machine import usable_cores
from gestured.repository import find_release
from gestured_training.checkpoints import Checkpoint
from gestured_training.evaluate import engine_for
from gestured_training.examples import EXAMPLES_FILE, save_examples
from gestured_training.teaching.takes import render_examples

EACH = 30

if __name__ == "__main__":
    checkpoint = Checkpoint.load(head := find_release(sys.argv[1], None))
    examples = render_examples(engine_for(checkpoint), checkpoint.card, EACH, usable_cores())
    save_examples(head / EXAMPLES_FILE, examples, checkpoint.card)

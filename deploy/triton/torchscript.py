"""Runs one TorchScript file for backend.py, on the batches that come pickled on standard input.

It has a process of its own because torch is installed for gestured's Python, not for Triton's.
"""

import pickle
import sys

import torch
from torch.jit._serialization import load


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    module, answer = load(sys.argv[1]), None  # type: ignore[no-untyped-call]
    while True:
        # The first says that the file has loaded. NumPy 1 cannot read a later protocol.
        pickle.dump(answer, sys.stdout.buffer, protocol=4)
        sys.stdout.buffer.flush()
        if not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            return
        answer = module(torch.tensor(pickle.load(sys.stdin.buffer))).numpy()


if __name__ == "__main__":
    main()

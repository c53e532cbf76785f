"""MediaPipe Hands on some recordings: prints its CPU seconds, and the frames with a hand.

It uses the lite networks, as gestured does, and tracks from frame to frame.
"""

import sys
import time

import mediapipe
import numpy as np

seconds, found = 0.0, 0
with np.load(sys.argv[1]) as recordings:
    for pictures in recordings.values():
        with mediapipe.solutions.hands.Hands(max_num_hands=2, model_complexity=0) as hands:
            hands.process(np.zeros_like(pictures[0]))  # which loads the networks
            started = time.process_time()
            found += sum(bool(hands.process(picture).multi_hand_landmarks) for picture in pictures)
            seconds += time.process_time() - started
print(seconds, found)

"""Record what MediaPipe Hands itself finds in hands.mp4, a rendered clip of 192x192 pictures.

Run it in an environment of its own, with mediapipe==0.10.21.
"""

import json
from pathlib import Path

import cv2
from mediapipe.python.solution_base import SolutionBase

HERE = Path(__file__).parent
GRAPH = "mediapipe/modules/hand_landmark/hand_landmark_tracking_cpu.binarypb"
OUTPUTS = ["multi_hand_landmarks", "palm_detections", "hand_rects_from_palm_detections"]


def pixels(points):
    return [[round(192 * point.x, 2), round(192 * point.y, 2)] for point in points]


def watch(pictures, tracking):
    settings = {"model_complexity": 0, "num_hands": 1, "use_prev_landmarks": tracking}
    with SolutionBase(binary_graph_path=GRAPH, side_inputs=settings, outputs=OUTPUTS) as graph:
        return [graph.process({"image": picture}) for picture in pictures]


def alone(found):
    palm, square = found.palm_detections[0], found.hand_rects_from_palm_detections[0]
    return {
        "score": round(palm.score[0], 3),
        "palm": pixels(palm.location_data.relative_keypoints),
        "square": [
            *(round(192 * value, 2) for value in (square.x_center, square.y_center, square.width)),
            round(square.rotation, 4),
        ],
        "points": pixels(found.multi_hand_landmarks[0].landmark),
    }


def main():
    video, pictures = cv2.VideoCapture(str(HERE / "hands.mp4")), []
    while (picture := video.read()[1]) is not None:
        pictures.append(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
    separate, tracked = watch(pictures, False), watch(pictures, True)
    recorded = {
        "alone": {
            n: alone(f) for n, f in enumerate(separate) if n % 3 == 0 and f.multi_hand_landmarks
        },
        "tracked": {
            n: pixels(found.multi_hand_landmarks[0].landmark)
            for n, found in enumerate(tracked)
            if found.multi_hand_landmarks
        },
    }
    (HERE / "mediapipe.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

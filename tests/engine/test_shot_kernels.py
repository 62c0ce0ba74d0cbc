import cv2
import numpy as np

from setpiece.solve.shot.tracker import Tracker


def test_tracks_do_not_drift_while_the_picture_turns_grows_and_darkens():
    rng, tracker, born = np.random.default_rng(0), Tracker(), {}
    paint = cv2.resize(rng.uniform(0, 255, (90, 120)).astype(np.float32), (480, 360), interpolation=cv2.INTER_CUBIC)
    for frame in range(25):
        warp = cv2.getRotationMatrix2D((200, 150), 0.5 * frame, 1 + 0.008 * frame) - [[0, 0, 1.3 * frame], [0, 0, 0]]
        grey = cv2.warpAffine(paint, warp, (320, 240), flags=cv2.INTER_CUBIC) * (1 - frame / 80)
        observations = tracker.step((grey + rng.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8), None)
        places = (observations["xy"] - 0.5 - warp[:, 2]) @ np.linalg.inv(warp[:, :2]).T
        born = born or dict(zip(observations["track"], places, strict=True))
    drifts = [
        np.linalg.norm(place - born[track])
        for track, place in zip(observations["track"], places, strict=True)
        if track in born
    ]
    assert len(drifts) > 100
    assert np.percentile(drifts, 95) < 0.15

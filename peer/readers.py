"""usage: readers.py JOB PATH. Reads or writes a file with the library that users would, and prints JSON."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np


def metrics(path: Path) -> object:
    from sklearn.metrics import roc_auc_score, roc_curve

    given = json.loads(path.read_text())
    far, tar, _ = roc_curve(given["same"], given["scores"], drop_intermediate=False)
    return {
        "auc": roc_auc_score(given["same"], given["scores"]),
        "eer": np.interp(0, far - (1 - tar), far),
        "balanced": ((tar + 1 - far) / 2).max(),
        **{f"1e-{power}": tar[far <= 10**-power].max() for power in (1, 2, 3)},
    }


def events(folder: Path) -> object:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = EventAccumulator(str(folder)).Reload()
    return {tag: [[event.step, event.value] for event in run.Scalars(tag)] for tag in run.Tags()["scalars"]}


def npy(path: Path) -> object:
    return [None if np.isnan(row).all() else row.tolist() for row in np.load(path)]


def packs(folder: Path) -> object:
    """Packs pairs of the folder's people in every way that insightface's writers have."""
    people = [[photo.read_bytes() for photo in sorted(person.iterdir())] for person in sorted(folder.glob("*/"))]
    images = [image for i, own in enumerate(people) for image in (own[0], own[1], own[0], people[i - 1][1])]
    forms = {"bytes": images, "arrays": [np.frombuffer(image, np.uint8).reshape(-1, 1).copy() for image in images]}
    paths = []
    for protocol in (2, 3, 4, 5):
        for name, form in forms.items():
            paths.append(folder / f"{name}-{protocol}.bin")
            paths[-1].write_bytes(pickle.dumps((form, [True, False] * len(people)), protocol))
    return [str(path) for path in paths]


if __name__ == "__main__":
    print(json.dumps({job.__name__: job for job in (metrics, events, npy, packs)}[sys.argv[1]](Path(sys.argv[2]))))

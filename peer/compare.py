"""usage: compare.py GRIDFACE [MODEL:BATCH]...   Prints gridface and PyTorch beside the machine's limit."""

import json
import subprocess
import sys
from pathlib import Path

from twins import MODELS


def figures(*command: str) -> dict[str, float]:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    print(f"{'':32}{'gridface':>10}{'PyTorch':>10}{'ratio':>8}{'limit':>10}")
    for case in sys.argv[2:] or ["gridface:48"]:
        name, batch = case.split(":")
        ours = figures(sys.argv[1], "bench", "--json", *MODELS[name].arguments(), "--set", f"train.batch={batch}")
        peer = figures(sys.executable, str(Path(__file__).with_name("speed.py")), "--model", name, "--batch", str(ours["batch"]))
        for label, key, unit, limit in (
            ("train, images/s", "train_images_per_second", 1, peer["train_limit"]),
            ("embed", "embed_images_per_second", 1, peer["embed_limit"]),
            ("embed singly", "embed_one_images_per_second", 1, peer["embed_limit"]),
            ("peak MiB", "train_peak_bytes", 2**20, 0),
        ):
            row = f"{name}:{ours['batch']} {label}".ljust(32) + f"{ours[key] / unit:10.1f}{peer[key] / unit:10.1f}"
            print(f"{row}{ours[key] / peer[key]:8.2f}" + f"{limit:10.1f}" * bool(limit), flush=True)


if __name__ == "__main__":
    main()

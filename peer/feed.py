"""usage: feed.py LFW PACK   Images/s of one DataLoader worker with OpenCV, on a pack of 112×112 JPEGs that it first writes."""

import os
import struct
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

HEADER = struct.Struct("<IIIfQQ")  # RecordIO's magic number and length, then MXNet's flag, label and two ids
SIDE = 112


def write_pack(lfw: Path, pack: Path) -> None:
    pack.mkdir(exist_ok=True)
    with (pack / "train.rec").open("wb") as records, (pack / "train.idx").open("w") as index:
        for key, path in enumerate(sorted(lfw.glob("images/*/*.jpg"))[:4096]):
            photo = cv2.imread(str(path))
            assert photo is not None
            jpeg = cv2.imencode(".jpg", cv2.resize(photo[55:195, 55:195], (SIDE, SIDE)))[1].tobytes()
            index.write(f"{key}\t{records.tell()}\n")
            records.write(HEADER.pack(0xCED7230A, 24 + len(jpeg), 0, key // 8, 0, 0) + jpeg + bytes(-len(jpeg) % 4))


class Pack(Dataset[tuple[torch.Tensor, int]]):
    """With floats it gives what arcface_torch's loader does. Bytes leave that to the GPU, as gridface does."""

    def __init__(self, pack: Path, jitter: bool, floats: bool) -> None:
        self.jitter, self.floats = jitter, floats
        self.file = os.open(pack / "train.rec", os.O_RDONLY)
        self.offsets = [int(line.split()[1]) for line in (pack / "train.idx").read_text().splitlines()]
        self.random = np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, i: int) -> tuple[torch.Tensor, int]:
        _, length, _, label, _, _ = HEADER.unpack(os.pread(self.file, HEADER.size, self.offsets[i]))
        jpeg = np.frombuffer(os.pread(self.file, length - 24, self.offsets[i] + HEADER.size), np.uint8)
        face = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
        assert face is not None
        if self.jitter:
            a, b, x, y = self.random.normal(size=4) * (0.05, 0.05, 2, 2)
            face = cv2.warpAffine(face, np.array([[1 + a, -b, x], [b, 1 + a, y]]), (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        if self.random.random() < 0.5:
            face = cv2.flip(face, 1)
        pixels = torch.from_numpy(face)
        return (pixels.permute(2, 0, 1).contiguous() / 127.5 - 1 if self.floats else pixels), int(label)


def rate(data: Pack) -> float:
    """Without the copy between processes that a real worker adds."""
    start = time.process_time()
    for _ in range(2):
        for _batch in DataLoader(data, batch_size=128, shuffle=True):
            pass
    return 2 * len(data) / (time.process_time() - start)


def main() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    pack = Path(sys.argv[2])
    write_pack(Path(sys.argv[1]), pack)
    for jitter in (False, True):
        for floats in (False, True):
            print(f"jitter {jitter}, floats {floats}: {rate(Pack(pack, jitter, floats)):.0f} images/s")


if __name__ == "__main__":
    main()

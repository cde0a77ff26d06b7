"""usage: files.py GRIDFACE MODEL.onnx YUNET.onnx FOLDER...

Times photos and videos to vectors, in gridface and in OpenCV with ONNX Runtime. MODEL.onnx is the published mobilefacenet.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from PIL import Image

TEMPLATE = np.array([[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]])
MEAN, STD = np.array([123.675, 116.28, 103.53], np.float32), np.array([58.395, 57.12, 57.375], np.float32)
FRAMES_A_SECOND, LARGE_SIDE = 5, 3000


def pictures(path: Path) -> Iterator[np.ndarray]:
    if path.suffix == ".jpg":
        is_large = max(Image.open(path).size) >= LARGE_SIDE
        yield np.asarray(cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_4 if is_large else cv2.IMREAD_COLOR))
        return
    video = cv2.VideoCapture(str(path))
    every, index = max(round(video.get(cv2.CAP_PROP_FPS) / FRAMES_A_SECOND), 1), 0
    while video.grab():
        if index % every == 0:
            yield video.retrieve()[1]
        index += 1


class Peer:
    """Gives each core a file of its own, which is quicker than sharing each network between them."""

    def __init__(self, model: str, yunet: str) -> None:
        cv2.setNumThreads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session, self.yunet, self.local = onnxruntime.InferenceSession(model, options), yunet, threading.local()

    def count_faces(self, path: Path) -> int:
        if not hasattr(self.local, "detector"):
            self.local.detector = cv2.FaceDetectorYN.create(self.yunet, "", (320, 320), 0.7)
        count = 0
        for picture in pictures(path):
            self.local.detector.setInputSize(picture.shape[1::-1])
            if (faces := self.local.detector.detect(picture)[1]) is None:
                continue
            points = max(faces, key=lambda face: face[2] * face[3])[4:14].reshape(5, 2)
            matrix = cv2.estimateAffinePartial2D(points, TEMPLATE, method=cv2.LMEDS)[0]
            crop = (cv2.warpAffine(picture, matrix, (112, 112))[..., ::-1] - MEAN) / STD
            self.session.run(None, {self.session.get_inputs()[0].name: crop.transpose(2, 0, 1)[None]})
            count += 1
        return count


def time_peer(model: str, yunet: str, folder: str) -> tuple[float, int]:
    """Leaves out the start of Python and its imports."""
    start = time.perf_counter()
    paths = [path for path in Path(folder).rglob("*", recurse_symlinks=True) if path.suffix in (".jpg", ".mp4")]
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        vectors = sum(count > 0 for count in pool.map(Peer(model, yunet).count_faces, paths))
    return time.perf_counter() - start, vectors


def time_gridface(program: str, yunet: str, folder: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--out", f"{scratch}/v.npy", "--set", f"detector.path={yunet}", "--json", "--quiet"]
        start = time.perf_counter()
        result = subprocess.run([program, "embed", "mobilefacenet", folder, *flags], check=True, stdout=subprocess.PIPE)
        return time.perf_counter() - start, json.loads(result.stdout)["vectors"]


def main() -> None:
    program, model, yunet, *folders = sys.argv[1:]
    for folder in folders:
        (ours, vectors), (theirs, peer_vectors) = time_gridface(program, yunet, folder), time_peer(model, yunet, folder)
        print(f"{folder}: {vectors} vectors in {ours:.1f} s; the peer {peer_vectors} in {theirs:.1f} s; {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()

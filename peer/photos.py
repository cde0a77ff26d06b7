"""usage: photos.py YUNET MODEL FOLDER. Times photo to vector with OpenCV's YuNet and a 96×112 TorchScript model in PyTorch."""

import sys
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.jit._serialization import load

TEMPLATE = np.array([[30.2946, 51.6963], [65.5318, 51.5014], [48.0252, 71.7366], [33.5493, 92.3655], [62.7299, 92.2041]])


def main() -> None:
    warnings.simplefilter("ignore")
    detector, model = cv2.FaceDetectorYN.create(sys.argv[1], "", (320, 320), 0.7), load(sys.argv[2]).eval()
    paths, start, vectors = sorted(Path(sys.argv[3]).glob("**/*.jpg")), time.perf_counter(), 0
    for first in range(0, len(paths), 32):
        crops = []
        for path in paths[first : first + 32]:
            photo = np.asarray(cv2.imread(str(path)))
            detector.setInputSize(photo.shape[1::-1])
            if (faces := detector.detect(photo)[1]) is not None:
                points = max(faces, key=lambda face: face[2] * face[3])[4:14].reshape(5, 2)
                matrix = cv2.estimateAffinePartial2D(points, TEMPLATE, method=cv2.LMEDS)[0]
                crops.append(cv2.warpAffine(photo, matrix, (96, 112))[..., ::-1])
        with torch.inference_mode():
            vectors += len(model((torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) - 127.5) / 128))
    print(f"{vectors} vectors from {len(paths)} photos in {time.perf_counter() - start:.1f} s, without start-up")


if __name__ == "__main__":
    main()

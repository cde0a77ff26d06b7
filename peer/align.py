"""usage: align.py LFW   Microseconds to decode and align one photo to 112×112 with OpenCV, on one core."""

import csv
import sys
import time
from pathlib import Path

import cv2
import numpy as np

TEMPLATE = np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]], np.float32)

cv2.setNumThreads(1)
root = Path(sys.argv[1])
rows = list(csv.reader((root / "landmarks.csv").read_text().splitlines()))[1:2001]
for _ in range(2):
    start = time.perf_counter()
    for path, *numbers in rows:
        matrix = cv2.estimateAffinePartial2D(np.array(numbers, np.float32).reshape(5, 2), TEMPLATE, method=cv2.LMEDS)[0]
        cv2.warpAffine(np.asarray(cv2.imread(str(root / "images" / path))), matrix, (112, 112))
print(round(1e6 * (time.perf_counter() - start) / len(rows)))

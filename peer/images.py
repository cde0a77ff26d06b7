"""usage: images.py OUT FILE... Writes each image's upright RGBA pixels to OUT/NAME, as Pillow decodes them."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

for path in map(Path, sys.argv[2:]):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # 16 bits, which convert() would clip
        image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))
    (Path(sys.argv[1]) / path.name).write_bytes(image.convert("RGBA").tobytes())

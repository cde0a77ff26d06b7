"""usage: whole_photos.py EXPORT EMBEDDINGS   Prints, as JSON, each photo's cosine between an export and `gridface embed`."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.jit._serialization import load


@torch.no_grad()
def main() -> None:
    warnings.simplefilter("ignore")
    model = load(sys.argv[1])
    cosines = {}
    for line in map(json.loads, Path(sys.argv[2]).read_text().splitlines()):
        photo = np.array(ImageOps.exif_transpose(Image.open(line["path"])).convert("RGB"))
        vectors, boxes = model(torch.from_numpy(photo))
        assert boxes.shape == (len(vectors), 5)
        cosines[line["path"]] = float(vectors[0] @ torch.tensor(line["embedding"])) if len(vectors) else 0.0
    assert len(model(torch.zeros(90, 700, 3, dtype=torch.uint8))[0]) == 0
    print(json.dumps(cosines))


if __name__ == "__main__":
    main()

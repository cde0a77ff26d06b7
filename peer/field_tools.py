"""usage: field_tools.py EXPORT.onnx EMBEDDINGS   Checks an export for 112×112 in other tools, against `gridface embed`."""

import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import cv2
import insightface
import numpy as np
import onnx
import onnxruntime
import openvino
from onnxruntime import quantization
from onnxruntime.transformers.onnx_model import OnnxModel


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self, faces: np.ndarray) -> None:
        self.batches = iter([{"faces": faces}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def in_dnn(path: str, faces: np.ndarray) -> np.ndarray:
    network = cv2.dnn.readNetFromONNX(path)
    network.setInput(faces)
    return network.forward()


def converted(convert: Callable[[str], object], faces: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        convert(f"{folder}/converted.onnx")
        return np.asarray(onnxruntime.InferenceSession(f"{folder}/converted.onnx").run(None, {"faces": faces})[0])


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    path = sys.argv[1]
    lines = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    crops = [np.asarray(cv2.imread(line["path"])) for line in lines]
    faces = np.stack(crops)[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32)
    want = np.array([line["embedding"] for line in lines])

    def to_half(out: str) -> None:
        model = OnnxModel(onnx.load(path))
        model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
        model.save_model_to_file(out)

    def to_bytes(out: str) -> None:
        quantization.quant_pre_process(path, out)
        # Without VNNI, ONNX Runtime adds two products in 16 bits, which weights of the full range overflow.
        quantization.quantize_static(
            out, out, OneBatch(faces), per_channel=True, reduce_range=True, op_types_to_quantize=["Conv"]
        )

    recogniser = cv2.FaceRecognizerSF.create(path, "")
    for name, got, least in (
        ("OpenCV's dnn", in_dnn(path, faces), 0.9995),
        ("FaceRecognizerSF", np.concatenate([recogniser.feature(crop) for crop in crops]), 0.9995),
        ("OpenVINO", openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(faces)[0], 0.9995),
        ("insightface", insightface.model_zoo.get_model(path).get_feat(crops), 0.9995),
        ("fp16", converted(to_half, faces), 0.999),
        ("int8", converted(to_bytes, faces), 0.9),
    ):
        assert got.shape == want.shape, (name, got.shape)
        cosine = (got * want).sum(1).min()
        print(f"{name}: cosine {cosine:.6f}")
        assert cosine >= least, name


if __name__ == "__main__":
    main()

"""usage: exports.py EXPORT FILE. Runs a .pt in PyTorch or a .onnx in ONNX Runtime on FILE's x.N, and compares with its y.N."""

import json
import re
import sys
import warnings
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file

Loaded = tuple[Callable[[np.ndarray], np.ndarray], str]


def torchscript(path: str) -> Loaded:
    import torch
    from torch.jit._serialization import load

    extra = {"gridface.json": ""}
    module = load(path, _extra_files=extra)
    baked = re.search(
        r"Device = prim::Constant|Tensor = prim::Constant\[|\) = prim::Constant\[value=<", str(module.inlined_graph)
    )
    assert not baked, f"a device, or a tensor that .to(device) would not move, is baked in: {baked}"
    return lambda x: module(torch.from_numpy(x)).detach().numpy(), extra["gridface.json"]


def onnx_runtime(path: str) -> Loaded:
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"faces": x})[0], session.get_modelmeta().custom_metadata_map["gridface.json"]


def main() -> None:
    warnings.simplefilter("ignore")
    run, metadata = (torchscript if sys.argv[1].endswith(".pt") else onnx_runtime)(sys.argv[1])
    saved, described = load_file(sys.argv[2]), json.loads(metadata)
    inputs = sorted(name for name in saved if name.startswith("x."))
    assert inputs and len(described["template"]) == 5
    for name in inputs:
        got, want = run(saved[name]), saved["y" + name[1:]]
        assert got.shape == want.shape == (len(saved[name]), described["embedding_size"]), (got.shape, want.shape)
        print(f"shape {saved[name].shape}: within {abs(got - want).max():.1e}")
        assert abs(got - want).max() <= 1e-4


if __name__ == "__main__":
    main()

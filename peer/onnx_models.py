"""usage: onnx_models.py DIR NAME...   Saves ONNX models, with ONNX Runtime's embeddings of DIR/faces.safetensors."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from safetensors.numpy import load_file, save_file

SIDE = 112

# Graphs from x to y, by opset. A name such as w_8_3 is a random weight of that shape, and p_8 a positive one.
GRAPHS = {
    "mxnet": (9, "1,3,112,112", """
        m = Constant<value=float {127.5}>()  k = Constant<value=float {0.0078125}>()  a = Sub(x, m)  b = Mul(a, k)
        c = Conv<strides=[4,4], pads=[1,1,1,1]>(b, w_8_3_3_3)
        d = BatchNormalization<epsilon=0.002>(c, w_8, ww_8, www_8, p_8)  e = PRelu(d, w_8_1_1)
        f = Clip<min=-1.0, max=2.0>(e)  g = Pad<pads=[0,0,1,0,0,0,2,1], value=0.5>(f)
        h = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1]>(g)
        i = AveragePool<kernel_shape=[3,2], strides=[3,3], pads=[1,0,0,1]>(h)
        j = Softmax<axis=2>(i)  l = Slice<starts=[1], ends=[-1], axes=[2]>(j)  n = Dropout(l)  o = Flatten(n)
        q = Gemm<transB=1>(o, w_16_120, w_16)  y = BatchNormalization(q, ww_16, www_16, wwww_16, p_16)"""),
    "keras": (11, "N,112,112,3", """
        a = Transpose<perm=[0,3,1,2]>(x)  b = Conv<strides=[2,2], auto_pad="SAME_UPPER">(a, w_8_3_3_3, w_8)  c = Relu(b)
        d = Conv<group=8, dilations=[2,2], strides=[2,2]>(c, w_8_1_3_3)  e = LeakyRelu<alpha=0.2>(d)
        f = Conv<pads=[0,3,0,3]>(e, w_8_8_1_7)  g = GlobalAveragePool(f)  h = HardSigmoid(g)  i = Mul(f, h)
        j, k = Split<axis=1, split=[3,5]>(i)  l = Concat<axis=1>(k, j)  m = InstanceNormalization(l, ww_8, www_8)
        n = Transpose<perm=[0,2,3,1]>(m)  o = PRelu(n, wwww_8)  q = ReduceMax<axes=[1], keepdims=0>(o)
        r = Flatten(q)  t = Gemm<alpha=0.5, beta=2.0>(r, w_208_16, w_1_16)  y = LpNormalization(t)"""),
    "tokens": (21, "1,3,112,112", """
        a = Conv<strides=[28,28]>(x, w_12_3_28_28)  shape = Constant<value_ints=[0,12,-1]>()  b = Reshape(a, shape)
        c = Transpose<perm=[0,2,1]>(b)  d = Concat<axis=1>(w_1_1_12, c)  e = LayerNormalization(d, w_12, ww_12)
        f = Transpose<perm=[1,0,2]>(e)  rows = Constant<value_ints=[17,12]>()  g = Reshape(f, rows)
        h = Gemm<transB=1>(g, w_36_12, w_36)  heads = Constant<value_ints=[17,9,4]>()  i = Reshape(h, heads)
        j = Transpose<perm=[1,0,2]>(i)  q, k, v = Split<num_outputs=3>(j)  l = Transpose<perm=[0,2,1]>(k)
        m = MatMul(q, l)  n = Add(m, w_3_17_17)  o = Softmax(n)  r = MatMul(o, v)  t = Gelu<approximate="tanh">(r)
        picks = Constant<value_ints=[0,-1,5]>()  u = Gather<axis=1>(t, picks)  z = Gelu(u)
        zero = Constant<value_ints=[0]>()  last = Constant<value_ints=[-1]>()  far = Constant<value_ints=[-99]>()
        back = Slice(z, last, far, zero, last)  mean = ReduceMean(back, zero)  centred = Sub(back, mean)
        more = HardSwish(centred)  wide = Unsqueeze(more, zero)  twice = Constant<value_ints=[1,1,2,1]>()
        tiled = Tile(wide, twice)  out = Constant<value_ints=[1,-1,1,1]>()  y = Reshape(tiled, out)"""),
    "resized": (13, "1,3,112,112", """
        a = Conv<strides=[16,16]>(x, w_2_3_16_16)  twice = Constant<value_floats=[1.0,1.0,2.0,2.0]>()
        b = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(a, , twice)
        size = Constant<value_ints=[1,2,9,5]>()  c = Resize<mode="linear">(b, , , size)
        d = Resize<mode="linear", coordinate_transformation_mode="align_corners">(c, , twice)  y = Flatten(d)"""),
    "fours": (13, "4,3,112,112", """
        a = Conv<strides=[16,16]>(x, w_4_3_16_16)  shape = Constant<value_ints=[4,-1]>()  b = Reshape(a, shape)
        y = MatMul(b, w_196_16)"""),
    "unknown": (13, "1,3,112,112", "a = LRN<size=3>(x)  b = Celu(a)  c = GlobalMaxPool(b)  y = Flatten(c)"),
}  # fmt: skip


def written_out(name: str) -> onnx.ModelProto:
    opset, shape, nodes = GRAPHS[name]
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g (float[{shape}] x) => (y) {{{nodes}}}')
    random = np.random.default_rng(0)
    for weight in sorted({i for node in model.graph.node for i in node.input if "_" in i}):
        kind, *sizes = weight.split("_")
        values = random.normal(size=[int(size) for size in sizes])
        values = abs(values) / 100 if kind == "p" else values / np.sqrt(values[0].size)
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), weight))
    return model


def from_pytorch(name: str, path: Path, faces: np.ndarray) -> None:
    import timm
    import torch
    from foreign import iresnet, mobilefacenet, randomised

    torch.manual_seed(0)
    network = {
        "iresnet50": lambda: iresnet(50),
        "mobilefacenet": mobilefacenet,
        "edgeface": lambda: timm.create_model("edgenext_xx_small", num_classes=512, ls_init_value=0.5),  # EdgeFace-XXS
        "vit": lambda: timm.create_model("vit_tiny_patch16_224", img_size=SIDE, depth=3, num_classes=512),
    }[name]()
    x = torch.from_numpy(faces)
    with torch.no_grad():
        randomised(network, x)
    free_batch = {"dynamic_shapes": ({0: "batch"},)} if name == "edgeface" else {}
    torch.onnx.export(network, (x if free_batch else x[:1],), path, verbose=False, **free_batch)  # type: ignore[arg-type]


def embeddings(path: Path, faces: np.ndarray) -> np.ndarray:
    """Each face fills a batch of the size that the model takes."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    takes = session.get_inputs()[0]
    batch = takes.shape[0] if isinstance(takes.shape[0], int) else 1
    faces = faces.transpose(0, 2, 3, 1) if takes.shape[3] == 3 else faces
    faces = faces.astype(np.float16 if takes.type == "tensor(float16)" else np.float32)
    rows = np.stack([np.asarray(session.run(None, {takes.name: np.stack([face] * batch)})[0])[0].ravel() for face in faces])
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def save(folder: Path, name: str) -> None:
    """A name may also be a file, with -half for its fp16 form, or -external for one with its weights beside it."""
    levels = load_file(folder / "faces.safetensors")["faces"]
    faces = levels if name == "mxnet" else levels / 127.5 - 1
    path = folder / f"{Path(name).stem}.onnx"
    kind, _, form = name.partition("-")
    if name.endswith(".onnx"):
        onnx.save(onnx.load(name), path)
    elif kind not in GRAPHS:
        from_pytorch(name, path, faces)
    elif form == "half":
        onnx.save(convert_float_to_float16(onnx.shape_inference.infer_shapes(written_out(kind))), path)
    else:
        onnx.save(written_out(kind), path, save_as_external_data=form == "external", size_threshold=0, location=f"{name}.data")
    save_file({"embeddings": embeddings(path, faces)}, path.with_suffix(".safetensors"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for wanted in sys.argv[2:]:
        save(Path(sys.argv[1]), wanted)

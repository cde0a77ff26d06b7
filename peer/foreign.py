"""usage: foreign.py DIR LAYOUT... Saves random networks as other projects do, with their embeddings of DIR/faces.safetensors."""

import argparse
import sys
import warnings
from collections import OrderedDict
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.jit._script import script
from torch.jit._trace import trace

DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3)}


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def conv(i: int, o: int, k: int, stride: int = 1, groups: int = 1, pad: bool = True) -> nn.Conv2d:
    return nn.Conv2d(i, o, k, stride, k // 2 * pad, groups=groups, bias=False)


def residual_layers(i: int, o: int, stride: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(i), conv(i, o, 3), nn.BatchNorm2d(o), nn.PReLU(o), conv(o, o, 3, stride), nn.BatchNorm2d(o)]


def projection(i: int, o: int) -> nn.Sequential:
    return nn.Sequential(conv(i, o, 1, 2), nn.BatchNorm2d(o))


class ArcFaceBlock(nn.Module):
    def __init__(self, i: int, o: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1, self.bn2, self.prelu, self.conv2, self.bn3 = residual_layers(i, o, stride)
        self.downsample = projection(i, o) if stride == 2 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.bn3(self.conv2(self.prelu(self.bn2(self.conv1(self.bn1(x)))))) + self.downsample(x)


class AdaFaceBlock(nn.Module):
    def __init__(self, i: int, o: int, stride: int) -> None:
        super().__init__()
        self.shortcut_layer = nn.MaxPool2d(1, stride) if i == o else projection(i, o)
        self.res_layer = nn.Sequential(*residual_layers(i, o, stride))

    def forward(self, x: Tensor) -> Tensor:
        return self.res_layer(x) + self.shortcut_layer(x)


def stages(block: type[nn.Module], depth: int) -> list[list[nn.Module]]:
    widths = zip((64, 64, 128, 256), (64, 128, 256, 512), DEPTHS[depth], strict=True)
    return [[block(i, o, 2), *(block(o, o, 1) for _ in range(count - 1))] for i, o, count in widths]


def iresnet(depth: int) -> nn.Module:
    body = {f"layer{i + 1}": nn.Sequential(*blocks) for i, blocks in enumerate(stages(ArcFaceBlock, depth))}
    return named(
        conv1=conv(3, 64, 3), bn1=nn.BatchNorm2d(64), prelu=nn.PReLU(64), **body,
        bn2=nn.BatchNorm2d(512), flatten=nn.Flatten(), fc=nn.Linear(25088, 512), features=nn.BatchNorm1d(512),
    )  # fmt: skip


def adaface(depth: int) -> nn.Module:
    head = nn.BatchNorm2d(512), nn.Dropout(0), nn.Flatten(), nn.Linear(25088, 512), nn.BatchNorm1d(512, affine=False)
    return named(
        input_layer=nn.Sequential(conv(3, 64, 3), nn.BatchNorm2d(64), nn.PReLU(64)),
        body=nn.Sequential(*(block for stage in stages(AdaFaceBlock, depth) for block in stage)),
        output_layer=nn.Sequential(*head),
    )


class Layers(nn.Module):
    def __init__(self, *layers: nn.Module, residual: bool = False) -> None:
        super().__init__()
        self.layers, self.residual = nn.Sequential(*layers), residual

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + x if self.residual else self.layers(x)


def mobilefacenet() -> nn.Module:
    def unit(c: nn.Conv2d, active: bool = True) -> Layers:
        return Layers(c, nn.BatchNorm2d(c.out_channels), *[nn.PReLU(c.out_channels)] * active)

    def bottleneck(i: int, m: int, o: int, stride: int) -> Layers:
        return Layers(unit(conv(i, m, 1)), unit(conv(m, m, 3, stride, m)), unit(conv(m, o, 1), False), residual=stride == 1)

    body: list[nn.Module] = [unit(conv(3, 128, 3, 2)), unit(conv(128, 128, 3, groups=64))]
    for i, m, o, count in ((128, 128, 128, 4), (128, 256, 256, 6), (256, 512, 256, 2)):
        body += [bottleneck(i, m, o, 2), Layers(*(bottleneck(o, o, o, 1) for _ in range(count)))]
    head = (
        unit(conv(512, 512, 7, groups=512, pad=False), False),
        nn.Flatten(),
        nn.Linear(512, 512, bias=False),
        nn.BatchNorm1d(512),
    )
    return named(layers=nn.Sequential(*body), conv_sep=unit(conv(256, 512, 1)), features=Layers(*head))


class Plain(nn.Module):
    """Operators that our own networks do not use, and with odd=True one that has no ONNX translation."""

    def __init__(self, odd: bool) -> None:
        super().__init__()
        self.odd, self.head = odd, nn.Linear(8 * 9, 16)
        self.body = nn.Sequential(conv(3, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU6(True), nn.AvgPool2d(16), nn.LeakyReLU(0.2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(x)
        x = x * torch.sigmoid(F.adaptive_avg_pool2d(x, (1, 1)))
        y = self.head(x.view(x.size(0), -1))
        return y.erfc() if self.odd else y


def randomised(net: nn.Module, x: Tensor) -> nn.Module:
    """Gives every normalisation real statistics and its own scale, so that a mix-up shows."""
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.9
    for p in net.parameters():
        if p.ndim == 1:
            p.add_(0.1 * torch.randn_like(p))
    net(x)
    return net.eval()


@torch.no_grad()
def save(folder: Path, layout: str) -> None:
    kind, _, form = layout.partition("-")
    x = load_file(folder / "faces.safetensors")["faces"] / 127.5 - 1
    path = folder / f"{layout}.pt"
    if kind.startswith("ada"):
        x = x.flip(1)
        net = randomised(adaface(int(kind[3:])), x)
        state = {"model." + name: value for name, value in net.state_dict().items()} | {"head.kernel": torch.zeros(512, 3)}
        extras = {"callbacks": {nn.Dropout: {"best": torch.tensor(0.9)}}, "hyper_parameters": argparse.Namespace(folder=folder)}
        torch.save({"epoch": 24, "state_dict": state, **extras}, path)
    elif kind == "cvlface":  # AdaFace's network, but for RGB, and as torch.compile leaves it
        net = randomised(adaface(18), x)
        save_file({"model._orig_mod.net." + name: value for name, value in net.state_dict().items()}, path)
    elif kind in ("script", "trace", "odd"):
        net = randomised(Plain(kind == "odd"), x)
        (trace(net, x) if kind == "trace" else script(net)).save(str(path))
    else:
        net = randomised(mobilefacenet() if kind == "mbf" else iresnet(int(kind[1:])), x)
        if form == "old":  # and as DataParallel and channels-last leave it
            wrapped = nn.DataParallel(net).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            torch.save(wrapped.state_dict(), path, _use_new_zipfile_serialization=False)
        elif form == "adam":  # a whole checkpoint in the old format
            adam = torch.optim.Adam(net.parameters())
            for p in net.parameters():
                p.grad = torch.zeros_like(p)
            adam.step()
            extras = {"optimizer": adam.state_dict(), "seen": [torch.arange(5, dtype=torch.int32)]}
            torch.save({"state_dict": net.state_dict(), **extras}, path, _use_new_zipfile_serialization=False)
        else:
            torch.save(net.state_dict(), path)
    save_file({"embeddings": F.normalize(net(x)).contiguous()}, folder / f"{layout}.safetensors")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    for name in sys.argv[2:]:
        save(Path(sys.argv[1]), name)

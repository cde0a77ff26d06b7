"""usage: gradients.py FILE. Recomputes in float64 what a Go test saved, and fails if a value or gradient differs.

FILE holds weights as w.NAME, inputs as x.NAME, results as y.NAME, and the gradient of the results' sum as g.w.NAME or g.x.NAME.
"""

import math
import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from networks import Autoencoder, Rectifier, googlenet, small, triplet
from safetensors import safe_open
from torch import Tensor, nn

Tensors = dict[str, Tensor]
Case = tuple[nn.Module, Callable[[Tensors], Tensors]]


def warp(n: int, centred: int) -> Case:
    rectifier = Rectifier(n, 64, bool(centred))

    def run(x: Tensors) -> Tensors:
        rectified, deformation = rectifier.warp(x["faces"], x["residuals"])
        return {"rectified": rectified * x["probe"], "deformation": deformation}

    return nn.Module(), run


def joint(n: int, paper: int) -> Case:
    """Eq. 9, from pixels to the three losses."""
    rectifier = Rectifier(n, 64) if paper else Rectifier(n, 64, centred=True, shared=True, gain=0.1)
    backbone, prior = googlenet() if paper else small(64), Autoencoder(64).requires_grad_(False)

    def run(x: Tensors) -> Tensors:
        y, deformation = rectifier(x["faces"] / 255)
        features = backbone(y * 2 - 1)
        return {
            "features": features * x["probe"],
            "recognition": triplet(features, x["labels"]),
            "deformation": deformation,
            "prior": (y - prior(y).detach()).square().mean() / (2 * 0.1**2),
        }

    return nn.ModuleDict({"rectifier": rectifier, "backbone": backbone, "prior": prior}), run


def denoise() -> Case:
    prior = Autoencoder(64)
    return nn.ModuleDict({"prior": prior}), lambda x: {"denoised": prior(x["images"]) * x["probe"]}


def losses() -> Case:
    def run(x: Tensors) -> Tensors:
        e, labels, m = x["features"], x["labels"].long(), 0.4
        cosine = F.normalize(e) @ F.normalize(x["centres"]).T
        own, angle = F.one_hot(labels, len(x["centres"])).bool(), cosine.acos()
        length = e.detach().norm(dim=1, keepdim=True)
        quality = (0.333 * (length - (0.99 * 20 + 0.01 * length.mean())) / (0.99 * 100 + 0.01 * length.std() + 1e-3)).clamp(-1, 1)
        penalised = {
            "cosface": cosine - m,
            "arcface": torch.where(angle + m < math.pi, (angle + m).cos(), cosine - m * math.sin(m)),
            "adaface": (angle - m * quality).clamp(1e-3, math.pi - 1e-3).cos() - m * (1 + quality),
        }
        pairs, rows = 16 * F.normalize(e) @ F.normalize(e).T, range(len(e))
        contrastive = [
            torch.cat([pairs[a, p, None], pairs[a, labels != labels[a]]]).logsumexp(0) - pairs[a, p]
            for a in rows
            for p in rows
            if a != p and labels[a] == labels[p]
        ]
        return {
            **{name: F.cross_entropy(32 * torch.where(own, value, cosine), labels) for name, value in penalised.items()},
            "softmax": F.cross_entropy(e @ x["centres"].T, labels),
            "triplet": triplet(e, labels),
            "contrastive": torch.stack(contrastive).mean(),
        }

    return nn.Module(), run


def optimise(adam: int) -> Case:
    def run(x: Tensors) -> Tensors:
        w = x["start"].detach().clone().requires_grad_()
        sgd = torch.optim.SGD([w], 0.05, momentum=0.9, weight_decay=0.1)
        optimizer = torch.optim.AdamW([w], 0.05, weight_decay=0.1) if adam else sgd
        for _ in range(5):
            optimizer.zero_grad()
            w.cos().sum().backward()
            optimizer.step()
        return {"end": w}

    return nn.Module(), run


def recompute(case: str, stored: Tensors, dtype: torch.dtype) -> Tensors:
    def below(prefix: str) -> Tensors:
        return {
            name.removeprefix(prefix): value.to(dtype, copy=True) for name, value in stored.items() if name.startswith(prefix)
        }

    torch.set_default_dtype(dtype)
    name, *arguments = case.split()
    cases: dict[str, Callable[..., Case]] = {make.__name__: make for make in (warp, joint, denoise, losses, optimise)}
    module, run = cases[name](*map(int, arguments))
    module.load_state_dict(below("w."))
    # Our layout, in which LibTorch's batch norm rounds more.
    module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    inputs = {name: value.requires_grad_("g.x." + name in stored) for name, value in below("x.").items()}
    results = run(inputs)
    torch.stack([result.sum() for result in results.values()]).sum().backward()

    expected = {"y." + name: value for name, value in results.items()}
    for prefix, tensors in (("g.w.", dict(module.named_parameters())), ("g.x.", inputs)):
        expected |= {prefix + name: value.grad for name, value in tensors.items() if value.grad is not None}
    return expected


def main() -> None:
    with safe_open(sys.argv[1], "pt") as file:
        ours, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()
    exact, rounded = (recompute(metadata["case"], ours, dtype) for dtype in (torch.float64, torch.float32))
    assert exact.keys() == {name for name in ours if name[0] in "yg"}, exact.keys() ^ ours.keys()

    for kind, label in (("y", "values"), ("g", "gradients")):
        names = [name for name in exact if name[0] == kind]
        our_error, own_error = (
            max((((got[n] - exact[n]).norm() / exact[n].norm().clamp_min(1e-2)).item() for n in names), default=0)
            for got in (ours, rounded)
        )
        print(f"{len(names)} {label}: largest relative error {our_error:.1e}; PyTorch's own in float32 is {own_error:.1e}")
        # A deep network magnifies rounding, for PyTorch as for us.
        assert all(ours[name].isfinite().all() for name in names) and our_error <= max(float(metadata[label]), 2 * own_error)


if __name__ == "__main__":
    main()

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


def main() -> None:
    torch.set_default_dtype(torch.float64)
    with safe_open(sys.argv[1], "pt") as file:
        saved, metadata = {name: file.get_tensor(name).double() for name in file.keys()}, file.metadata()

    def below(prefix: str) -> Tensors:
        return {name.removeprefix(prefix): value for name, value in saved.items() if name.startswith(prefix)}

    name, *arguments = metadata["case"].split()
    cases: dict[str, Callable[..., Case]] = {case.__name__: case for case in (warp, joint, denoise, losses, optimise)}
    module, run = cases[name](*map(int, arguments))
    module.load_state_dict(below("w."))
    inputs = {name: value.requires_grad_("g.x." + name in saved) for name, value in below("x.").items()}
    results = run(inputs)
    torch.stack([result.sum() for result in results.values()]).sum().backward()

    expected = {"y." + name: value for name, value in results.items()}
    for prefix, tensors in (("g.w.", dict(module.named_parameters())), ("g.x.", inputs)):
        expected |= {prefix + name: value.grad for name, value in tensors.items() if value.grad is not None}
    assert expected.keys() == {name for name in saved if name[0] in "yg"}, expected.keys() ^ saved.keys()
    for kind, label in (("y", "values"), ("g", "gradients")):
        errors = {n: ((saved[n] - v).norm() / v.norm().clamp_min(1e-2)).item() for n, v in expected.items() if n[0] == kind}
        worst = max(errors, key=errors.__getitem__, default="")
        print(f"{len(errors)} {label}, largest relative error {errors.get(worst, 0):.1e} {worst}")
        assert all(error <= float(metadata[label]) for error in errors.values())


if __name__ == "__main__":
    main()

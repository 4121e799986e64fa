"""Replays the cases of the Kernel Adaptive Filtering Toolbox through kafflow's public interface.

IN holds cases.json, input.csv and any random draws. For each case, OUT gets a table with the
prediction before each sample is learnt, and the number of centres after.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import kafflow as kf

Settings = dict[str, Any]

_NO_GUARD = 1e-30
_STEP = {"eta": "step_size"}
_KAPA = _STEP | {"lambda": "leak", "M": "budget", "P": "memory"}
_COHERENCE = _STEP | {"mu0": "coherence"}
# For each of the toolbox's algorithms: kafflow's filter, and its names for the parameters.
FILTERS: dict[str, tuple[str, dict[str, str]]] = {
    "lms": ("LMS", {"mu": "step_size"}),
    "nlms": ("NLMS", {"mu": "step_size", "eps": "regularization"}),
    "rls": ("RLS", {"lambda": "forgetting", "c": "regularization"}),
    "problms": (
        "ProbabilisticLMS",
        {"sigma2_n": "noise", "sigma2_d": "drift", "sigma2_k": "prior", "lambda": "state_decay"},
    ),
    "kalman": ("Kalman", {"F": "transition", "Q": "drift", "R": "noise"}),
    "memory_cell": ("MemoryCell", {}),
    "klms": ("KLMS", _STEP | {"M": "budget"}),
    "qklms": ("QKLMS", _STEP | {"epsu": "quantization"}),
    "knlms": ("KNLMS", _COHERENCE | {"eps": "regularization"}),
    "norma": ("NORMA", _STEP | {"lambda": "regularization", "tau": "budget"}),
    "kap": ("KAP", _COHERENCE | {"eps": "regularization", "p": "memory"}),
    "lkapa": ("KAPA", _KAPA),
    "nlkapa": ("KAPA", _KAPA | {"eps": "regularization"}),
    "klms_csl1": ("FOBOSKLMS", _COHERENCE),
    "klms_csal1": ("FOBOSKLMS", _COHERENCE | {"eps_alpha": "epsilon"}),
    "mknlms_cs": ("MKNLMS", _STEP | {"delta": "coherence", "rho": "regularization"}),
    "mxklms": ("MixtureKLMS", _STEP | {"mu": "gate_step_size", "M": "budget"}),
    "rffklms": ("RFFKLMS", {"D": "budget"}),
    "fbklms": ("FBKLMS", _STEP | {"M": "budget"}),
    "qklms_fb": ("FBQKLMS", _STEP | {"epsu": "quantization", "beta": "forgetting", "M": "budget"}),
    "phypass": (
        "PHYPASS",
        {"mu": "step_size", "sigma": "coherence", "p": "memory", "s": "selection"},
    ),
    "kapsm": ("KAPSM", {"mu": "step_size", "Q": "memory", "M": "budget", "Delta": "radius"}),
    "L2_s": (
        "L2Projection",
        _COHERENCE
        | {"plat": "relative_error", "dictmax": "budget", "s": "selection", "rho": "dead_zone"},
    ),
    "krls": ("KRLS", {"nu": "threshold", "M": "budget"}),
    "swkrls": ("SWKRLS", {"c": "regularization", "M": "budget"}),
    "fbkrls": ("FBKRLS", {"lambda": "regularization", "M": "budget"}),
    "exkrls": (
        "EXKRLS",
        {
            "alphaf": "state_decay",
            "beta": "forgetting",
            "lambda": "regularization",
            "q": "drift",
            "M": "budget",
        },
    ),
    "krlst": ("KRLST", {"lambda": "forgetting", "sn2": "noise", "M": "budget", "jitter": "jitter"}),
}
KERNELS: dict[str, Callable[[Any], Any]] = {
    "gauss": lambda width: kf.Gaussian(width=width),
    "laplace": lambda sigma: kf.Laplacian(width=2 * sigma**2),
    "poly": lambda pair: kf.Polynomial(degree=pair[0], offset=pair[1]),
    "linear": lambda _: kf.Linear(),
}


def read_table(path: Path) -> np.ndarray:
    """The numbers below a CSV file's header."""
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def _kernel_settings(given: Settings) -> Settings:
    if "kerneltype" not in given:
        return {}
    if "kernelpars" not in given:
        return {"kernel": KERNELS[given["kerneltype"]](given.get("kernelpar"))}
    kernels = [KERNELS[given["kerneltype"]](each) for each in np.atleast_1d(given["kernelpars"])]
    return {"kernel": kernels[0], "scales": [each.width / kernels[0].width for each in kernels]}


def _l2_settings(given: Settings, inputs: int) -> Settings:
    """The toolbox's ridges are absolute, and kafflow's are in units of the first Gaussian."""
    width = np.atleast_1d(given["kernelpars"])[0]
    height = (2 * math.pi * width**2) ** (-inputs / 2)
    norm = given["convex"] * (2 * math.pi * (2 * width**2 - given["largest"] ** 2)) ** (-inputs / 2)
    return {
        "jitter": (1 - given["convex"]) / norm,
        "regularization": given["eps"] * norm / height**2,
        "offset": given["largest"] / width,
        "eviction": "oldest",
        "max_change": None,
    }


def _kapsm_settings(given: Settings) -> Settings:
    """The toolbox's losses are multiples of kafflow's, which matters only beside its tiny guard."""
    if given["loss"] == "huber":
        loss, multiple = kf.Huber(threshold=given["loss_param"]), 1 / given["loss_param"]
    else:
        loss, multiple = {"l2": ("squared", 2), "l1": ("absolute", 1)}[given["loss"]]
    return {"loss": loss, "regularization": 2**-52 / multiple**2}


def _converted(case: Settings, folder: Path, inputs: int) -> Settings:
    """The settings that are more than a parameter under another name."""
    given = case["parameters"]
    match case["algorithm"]:
        case "lkapa":
            return {"variant": 1}
        case "nlkapa":
            # The toolbox calls this KAPA-4 when it leaks, but it is KAPA-2 with a leak.
            return {"variant": 2}
        case "klms_csl1" | "klms_csal1" as name:
            penalty = "l1" if name == "klms_csl1" else "adaptive_l1"
            weight = given["lambda"] / given["eta"]
            return {"penalty": penalty, "regularization": weight, "limit_step": False}
        case "rffklms":
            draws = read_table(folder / case["draws"])
            frequencies, phases = draws[:, :-1] * given["kernelpar"], draws[:, -1]
            return {"step_size": given["mu"] / 2, "frequencies": frequencies, "phases": phases}
        case "fbklms":
            # The toolbox compares nu with 1 - κ(centre, x), which is 1 - coherence.
            return {"eviction": "least_weight", "coherence": 1 - given["nu"]}
        case "qklms_fb":
            return {"eviction": "least_useful"}
        case "norma":
            return {"eviction": "oldest"}
        case "fbkrls":
            return {"eviction": "least_error"}
        case "phypass":
            return {"max_extrapolation": None}
        case "krls":
            return {"eviction": "none"}
        case "exkrls":
            return {"ridge_floor": 0}
        case "krlst":
            return {"relative_jitter": False}
        case "kapsm":
            return _kapsm_settings(given) | {"eviction": "oldest"}
        case "L2_s":
            return _l2_settings(given, inputs)
    return {}


def build(case: Settings, folder: Path, samples: int, inputs: int) -> kf.Filter:
    """A case's filter. No budget is larger than the series, and one not given is that large."""
    if case["algorithm"] not in FILTERS:
        raise kf.UsageError(f"the algorithm {case['algorithm']!r} is unknown")
    name, names = FILTERS[case["algorithm"]]
    settings = _kernel_settings(case["parameters"]) | _converted(case, folder, inputs)
    settings |= {ours: case["parameters"][theirs] for theirs, ours in names.items()}
    if "kernel" in settings and name != "RFFKLMS":
        settings["budget"] = min(settings.get("budget") or samples, samples)
    if settings.get("radius") == math.inf:
        settings["radius"] = None
    # kafflow has no denominator without a guard. One this small changes no digit.
    for guard in settings.keys() & {"regularization", "epsilon"}:
        settings[guard] = settings[guard] or _NO_GUARD
    return getattr(kf, name)(**settings)


def replay(case: Settings, folder: Path) -> np.ndarray:
    """The prediction and the size at each sample."""
    series = read_table(folder / "input.csv")
    x, y = series[:, :-1], series[:, -1]
    model = build(case, folder, *x.shape)
    return np.array([(model.update(*sample), model.size) for sample in zip(x, y, strict=True)])


def write(case: Settings, source: Path, destination: Path) -> None:
    """Replay a case into its file."""
    path = (destination / case["file"]).resolve()
    if not path.is_relative_to(destination.resolve()):
        raise kf.UsageError("the file would lie outside OUT")
    rows = replay(case, source)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, ("%.17g", "%d"), ",", header="prediction,size", comments="")


def main(arguments: list[str] | None = None) -> int:
    """Write a table for each case. One that fails is named, and the status is then 1."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="IN", type=Path)
    parser.add_argument("destination", metavar="OUT", type=Path)
    options = parser.parse_args(arguments)
    if not (options.source / "cases.json").is_file():
        parser.error(f"{options.source} holds no cases.json")
    if options.destination.resolve() == options.source.resolve():
        parser.error("OUT must not be IN, whose traces it would overwrite")
    options.destination.mkdir(parents=True, exist_ok=True)
    status = 0
    for case in json.loads((options.source / "cases.json").read_text("utf-8"))["cases"]:
        try:
            write(case, options.source, options.destination)
        except (KeyError, OSError, ValueError, kf.KafflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            print(f"{case.get('file', case)}: {cause}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

"""The published recursions in plain NumPy, under the toolbox's names for them.

Each takes the samples, a kernel and the toolbox's parameters, and yields for each sample the
prediction before it and the number of centres after it.
"""

import numpy as np


def kernel_of(given):
    """κ between the rows of two tables."""
    kind, par = given.get("kerneltype"), given.get("kernelpar")

    def kernel(u, v):
        if kind in ("poly", "linear"):
            return (u @ v.T + par[1]) ** par[0] if kind == "poly" else u @ v.T
        squares = np.square(u[:, None] - v).sum(axis=2)
        return np.exp(-(squares if kind == "gauss" else np.sqrt(squares)) / (2 * par**2))

    return kernel


def bordered(inverse, z, residual):
    return np.pad(inverse, (0, 1)) + np.outer(np.r_[z, -1], np.r_[z, -1]) / residual


def is_novel(gram, centers, n, most):
    norms = gram.diagonal()
    return all(abs(gram[n, centers]) / np.sqrt(norms[centers] * norms[n]) <= most)


def nlms(x, y, p):
    w = np.zeros(x.shape[1])
    for row, target in zip(x, y, strict=True):
        yield w @ row, 0
        w = w + p["mu"] * (target - w @ row) * row / (p["eps"] + row @ row)


def rls(x, y, p):
    w, cover = np.zeros(x.shape[1]), np.eye(x.shape[1]) / p["c"]
    for row, target in zip(x, y, strict=True):
        yield w @ row, 0
        gain = cover @ row / (p["lambda"] + row @ cover @ row)
        w = w + gain * (target - w @ row)
        cover = (cover - np.outer(gain, row @ cover)) / p["lambda"]


def qklms(x, y, p):
    gram, a, centers = kernel_of(p)(x, x), np.zeros(len(y)), []
    for n in range(len(y)):
        prediction, gaps = a @ gram[n], np.square(x[centers] - x[n]).sum(axis=1)
        if any(gaps <= p["epsu"] ** 2):
            a[centers[gaps.argmin()]] += p["eta"] * (y[n] - prediction)
        else:
            a[n], centers = p["eta"] * (y[n] - prediction), [*centers, n]
        yield prediction, len(centers)


def norma(x, y, p):
    gram, a = kernel_of(p)(x, x), np.zeros(len(y))
    for n in range(len(y)):
        prediction = a @ gram[n]
        a *= 1 - p["eta"] * p["lambda"]
        a[n], a[: max(n + 1 - p["tau"], 0)] = p["eta"] * (y[n] - prediction), 0
        yield prediction, min(n + 1, p["tau"])


def kap(x, y, p):
    gram, a, centers = kernel_of(p)(x, x), np.zeros(len(y)), []
    for n in range(len(y)):
        prediction, latest = a @ gram[n], slice(max(n + 1 - p.get("p", 1), 0), n + 1)
        centers += [n] * is_novel(gram, centers, n, p["mu0"])
        rows = gram[latest, centers]
        normal = rows @ rows.T + p["eps"] * np.eye(len(rows))
        a[centers] += p["eta"] * rows.T @ np.linalg.solve(normal, y[latest] - gram[latest] @ a)
        yield prediction, len(centers)


def lkapa(x, y, p):
    gram, a = kernel_of(p)(x, x), np.zeros(len(y))
    for n in range(len(y)):
        yield a @ gram[n], n + 1
        latest = slice(max(n + 1 - p["P"], 0), n + 1)
        steps = y[latest] - gram[latest] @ a
        if n and "eps" in p:
            steps = np.linalg.solve(gram[latest, latest] + p["eps"] * np.eye(len(steps)), steps)
        a *= 1 - p["eta"] * p["lambda"]
        a[latest] += p["eta"] * steps


def klms_csl1(x, y, p):
    gram, a, centers = kernel_of(p)(x, x), np.zeros(len(y)), []
    for n in range(len(y)):
        prediction = a @ gram[n]
        centers += [n] * is_novel(gram, centers, n, p["mu0"])
        a[centers] += p["eta"] * (y[n] - prediction) * gram[n, centers]
        a = np.sign(a) * np.maximum(abs(a) - p["lambda"], 0)
        centers = [each for each in centers if a[each]]
        yield prediction, len(centers)


def mknlms_cs(x, y, p):
    grams = np.array([kernel_of(p | {"kernelpar": each})(x, x) for each in p["kernelpars"]])
    a, centers = np.zeros(grams.shape[:2]), []
    for n in range(len(y)):
        prediction = (a * grams[:, n]).sum()
        centers += [n] * bool((grams[:, n, centers] <= p["delta"]).all())
        values = grams[:, n, centers]
        a[:, centers] += p["eta"] * (y[n] - prediction) * values / (p["rho"] + (values**2).sum())
        yield prediction, len(centers)


def phypass(x, y, p):
    gram, a, centers = kernel_of(p)(x, x), np.zeros(len(y)), []
    for n in range(len(y)):
        prediction, move, squares = a @ gram[n], np.zeros(len(y)), 0
        centers += [n] * all(gram[n, centers] < p["sigma"])
        for t in range(max(n + 1 - p["p"], 0), n + 1):
            near = np.take(centers, np.argsort(-gram[t, centers], kind="stable")[: p["s"]])
            direction = np.linalg.solve(gram[np.ix_(near, near)], gram[t, near])
            length, error = direction @ gram[t, near], y[t] - a @ gram[t]
            move[near] += error / length * direction
            squares += error**2 / length
        if move.any():
            a += p["mu"] * move * squares / (move @ gram @ move)
        yield prediction, len(centers)


def kapsm(x, y, p):
    gram, a, knee = kernel_of(p)(x, x), np.zeros(len(y)), p["loss_param"]
    for n in range(len(y)):
        yield a @ gram[n], min(n + 1, p["M"])
        latest = slice(max(n + 1 - p["Q"], 0), n + 1)
        r = y[latest] - gram[latest] @ a
        huber = np.where(abs(r) <= knee, r**2 / (2 * knee), abs(r) - knee / 2)
        loss, slope = {
            "l2": (r**2, 2 * r),
            "l1": (abs(r), np.sign(r)),
            "huber": (huber, np.clip(r / knee, -1, 1)),
        }[p["loss"]]
        steps = loss * slope / (slope**2 * gram.diagonal()[latest] + 2**-52)
        a[latest] += p["mu"] / len(r) * steps
        a[: max(n + 1 - p["M"], 0)] = 0


def l2_s(x, y, p):
    def density(squares, variance):
        return (2 * np.pi * variance) ** (-x.shape[1] / 2) * np.exp(-squares / (2 * variance))

    def product(i, j):
        return density(squares[i, j], variances[i] + variances[j] - p["largest"] ** 2)

    squares, centers = np.square(x[:, None] - x).sum(axis=2), np.zeros(0, int)
    variances, a = np.ones(len(y)), np.zeros(len(y))
    for n in range(len(y)):
        prediction = a[centers] @ density(squares[n, centers], variances[centers])
        tried = None if (y[n] - prediction) ** 2 > p["plat"] * prediction**2 else 1
        for width, most in zip(p["kernelpars"][:tried], p["mu0"], strict=False):
            variances[n] = width**2
            if all(product(centers, n) < most * np.sqrt(product(centers, centers) * product(n, n))):
                centers = np.r_[centers, n][-p["dictmax"] :]
                break
        k = density(squares[n, centers], variances[centers])
        best = np.argsort(-k / np.sqrt(product(centers, centers)))[: p["s"]]
        near, error = centers[best], y[n] - a[centers] @ k
        metric = p["convex"] * product(near[:, None], near) + (1 - p["convex"]) * np.eye(len(near))
        z, excess = np.linalg.solve(metric, k[best]), error - np.clip(error, -p["rho"], p["rho"])
        a[near] += p["eta"] * excess * z / (p["eps"] + k[best] @ z)
        yield prediction, len(centers)


def swkrls(x, y, p):
    """With `lambda` in place of `c`, it is the fixed-budget filter."""
    gram, centers, a = kernel_of(p)(x, x), [], np.zeros(0)

    def inverse():
        ridge = p.get("c") or p["lambda"]
        return np.linalg.inv(gram[np.ix_(centers, centers)] + ridge * np.eye(len(centers)))

    for n in range(len(y)):
        prediction = a @ gram[n, centers]
        centers.append(n)
        if len(centers) > p["M"]:
            errors = abs(inverse() @ y[centers]) / inverse().diagonal()
            del centers[0 if "c" in p else errors.argmin()]
        a = inverse() @ y[centers]
        yield prediction, len(centers)


def krls(x, y, p):
    gram, centers, a = kernel_of(p)(x, x), [], np.zeros(0)
    inverse = cover = np.zeros((0, 0))
    for n in range(len(y)):
        prediction, z = a @ gram[n, centers], inverse @ gram[n, centers]
        error, residual = y[n] - prediction, gram[n, n] - z @ gram[n, centers]
        if n == 0 or (residual > p["nu"] and len(centers) < p["M"]):
            centers, inverse = [*centers, n], bordered(inverse, z, residual)
            cover, a = bordered(cover, 0 * z, 1), np.r_[a, 0] - np.r_[z, -1] * error / residual
        else:
            gain = cover @ z / (1 + z @ cover @ z)
            cover, a = cover - np.outer(gain, z @ cover), a + inverse @ gain * error
        yield prediction, len(centers)


def exkrls(x, y, p):
    gram, alpha, beta, ridge, q = kernel_of(p)(x, x), p["alphaf"], p["beta"], p["lambda"], p["q"]
    first = ridge * beta + gram[0, 0]
    a, rho = np.array([alpha * y[0] / first]), ridge * beta / (alpha**2 * beta + ridge * q)
    inverse = np.array([[alpha**2 / (first * (alpha**2 + beta * ridge * q))]])
    yield 0, 1
    for n in range(1, len(y)):
        prediction, z, faded = a @ gram[n, :n], inverse @ gram[n, :n], beta ** (n + 1) * rho
        residual, growth = faded + gram[n, n] - z @ gram[n, :n], alpha**2 + faded * q
        a = alpha * (np.r_[a, 0] - np.r_[z, -1] * (y[n] - prediction) / residual)
        inverse, rho = alpha**2 / growth * bordered(inverse, z, residual), rho / growth
        yield prediction, n + 1


def krlst(x, y, p):
    gram, kept = kernel_of(p)(x, x) + p["jitter"] * np.eye(len(y)), p["lambda"]
    centers, mean, cover = [], np.zeros(0), np.zeros((0, 0))
    for n in range(len(y)):
        prior = gram[np.ix_(centers, centers)]
        z = np.linalg.solve(prior, gram[n, centers])
        yield z @ mean, min(n + 1, p["M"])
        mean, cover = np.sqrt(kept) * mean, kept * cover + (1 - kept) * prior
        gain = np.r_[cover @ z, gram[n, n] - z @ gram[n, centers] + z @ cover @ z]
        cover, innovation = np.pad(cover, (0, 1)), p["sn2"] + gain[-1]
        cover[-1] = cover[:, -1] = gain
        mean = np.r_[mean, z @ mean] + gain * (y[n] - z @ mean) / innovation
        cover -= np.outer(gain, gain) / innovation
        centers.append(n)
        if len(centers) > p["M"]:
            inverse = np.linalg.inv(gram[np.ix_(centers, centers)])
            worst = np.argmin(abs(inverse @ mean) / inverse.diagonal())
            mean, cover = np.delete(mean, worst), np.delete(np.delete(cover, worst, 0), worst, 1)
            del centers[worst]


knlms, nlkapa, fbkrls = kap, lkapa, swkrls


def run_toolbox_fbklms(x, y, p):
    """The toolbox's own rule, with its unsquared admission test and its unguarded step."""
    gram = kernel_of(p)(x, x)
    a = np.zeros(len(y))
    a[0] = p["eta"] * y[0] / gram[0, 0]
    centers = [0]
    yield 0.0, 1
    for n in range(1, len(y)):
        k = gram[n, centers]
        prediction = a[centers] @ k
        gain = p["eta"] * (y[n] - prediction) / (k @ k)
        a[centers] += gain * k
        if min(gram[n, n] - k / gram[centers, centers]) >= p["nu"]:
            a[n] = gain
            centers.append(n)
        if len(centers) > p["M"]:
            del centers[abs(a[centers]).argmin()]
        yield prediction, len(centers)

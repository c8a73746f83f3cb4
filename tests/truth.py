"""The objectives and their optimality conditions, written out from the formulas and sharing no code with mlsgd."""

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax


def spreads(x, w=None):
    return np.sqrt(np.cov(x, rowvar=False, aweights=w).diagonal())


def losses_and_slopes(loss, x, y, fitted):
    margins = x @ fitted[:, :-1].T + fitted[:, -1]
    if len(fitted) > 1:
        one_hot = np.eye(len(fitted))[y]
        return logsumexp(margins, axis=1) - (margins * one_hot).sum(axis=1), softmax(margins, axis=1) - one_hot
    m, sign = margins[:, 0], 2 * y - 1
    if loss == "linear":
        return (m - y) ** 2 / 2, (m - y)[:, None]
    if loss == "svm":
        return np.maximum(1 - sign * m, 0), (-sign * (sign * m < 1))[:, None]
    return np.logaddexp(0, -sign * m), (expit(m) - y)[:, None]


def objective(loss, x, y, fitted, reg=0.0, l1_share=0.0, scale=1.0, w=None):
    scaled = fitted[:, :-1] * scale
    penalty = l1_share * np.abs(scaled).sum() + (1 - l1_share) * (scaled**2).sum() / 2
    return np.average(losses_and_slopes(loss, x, y, fitted)[0], weights=w) + reg * penalty


def kkt_residual(loss, x, y, fitted, reg=0.0, l1_share=0.0, scale=1.0, w=None, intercept=True):
    """The largest violation of the conditions for an optimum, with columns in units of their root mean square."""
    w = np.ones(len(y)) if w is None else w
    slopes = losses_and_slopes(loss, x, y, fitted)[1] * (w / w.sum())[:, None]
    b, l1 = fitted[:, :-1], reg * l1_share * scale
    smooth = (x.T @ slopes).T + reg * (1 - l1_share) * scale**2 * b
    violation = np.where(b == 0, np.maximum(np.abs(smooth) - l1, 0), np.abs(smooth + l1 * np.sign(b)))
    sizes = np.sqrt(np.asarray((x * x).mean(axis=0)).ravel())
    return max((violation / np.where(sizes > 0, sizes, 1)).max(), intercept * np.abs(slopes.sum(axis=0)).max())


def normalised_gini(labels, predicted, exposure=1.0, weights=1.0):
    """The area between the diagonal and the Lorenz curve, with ties pooled, over that of the perfect order."""
    rows = pd.DataFrame({"labels": np.multiply(labels, weights), "exposure": np.multiply(exposure, weights)})

    def area(rates):
        tied = rows.groupby(np.asarray(rates).round(10)).sum()
        x, y = (np.append(0, tied[name].cumsum() / tied[name].sum()) for name in ("exposure", "labels"))
        return 0.5 - np.trapezoid(y, x)

    return area(np.divide(predicted, exposure)) / area(np.divide(labels, exposure))

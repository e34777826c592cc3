"""Intervals that respect patients, macro scores and calibration."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000


def resampled_means(values: Sequence[float], patients: Sequence[str]) -> np.ndarray:
    """Questions about one patient are not independent, so whole patients are drawn."""
    _, owner = np.unique(patients, return_inverse=True)
    sums, counts = np.bincount(owner, values), np.bincount(owner)
    draws = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    return sums[draws].sum(axis=1) / counts[draws].sum(axis=1)


def interval(values: Sequence[float], patients: Sequence[str]) -> list[float] | None:
    """95%, by the percentile bootstrap. One patient gives no interval."""
    if len(set(patients)) < 2:
        return None
    return np.quantile(resampled_means(values, patients), [0.025, 0.975]).tolist()


def macro_scores(gold: Sequence[str], said: Sequence[str | None]) -> dict[str, float]:
    """Over the classes that are right or chosen at least once. A missing reply is a miss, and no class of its own."""
    truth, given = np.array(gold), np.array([label or "" for label in said])
    classes = np.array(sorted({*gold, *filter(None, said)}))[:, None]
    hits = ((truth == classes) & (given == classes)).sum(axis=1)
    actual, chosen = (truth == classes).sum(axis=1), (given == classes).sum(axis=1)
    return {
        "macro_precision": float((hits / np.maximum(chosen, 1)).mean()),
        "macro_recall": float((hits / np.maximum(actual, 1)).mean()),
        "macro_f1": float((2 * hits / (actual + chosen)).mean()),
    }


def calibration(confidences: Sequence[float], correct: Sequence[bool]) -> dict[str, float] | None:
    """The expected calibration error over ten equal bins, and the Brier score."""
    if not confidences:
        return None
    gaps = np.array(confidences) - np.array(correct)
    bins = np.minimum(10 * np.array(confidences), 9).astype(int)
    error = np.abs(np.bincount(bins, gaps)).sum() / len(gaps)
    return {
        "answers": len(gaps),
        "mean_confidence": float(np.mean(confidences)),
        "ece": float(error),
        "brier": float((gaps**2).mean()),
    }

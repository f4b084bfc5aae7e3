"""Setups A to D of Nie and Wager (2021), and how an estimate of their effects is marked."""

from dataclasses import dataclass

import numpy as np

SETUPS = "ABCD"
PEOPLE, FEATURES, TEST_PEOPLE = 2_000, 6, 10_000


@dataclass(frozen=True)
class Draw:
    x: np.ndarray
    treated: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_effect: np.ndarray

    def marks(self, effect: np.ndarray, treat: np.ndarray) -> dict[str, float]:
        truth = self.test_effect
        return {
            "error": float(np.sqrt(np.mean((effect - truth) ** 2))),
            "regret": float(np.mean(np.maximum(truth, 0) - truth * treat)),
        }


def truth(setup: str, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The baseline, the propensity and the effect."""
    x1, x2, x3, x4, x5 = x.T[:5]
    if setup == "A":
        wave = np.sin(np.pi * x1 * x2)
        return wave + 2 * (x3 - 0.5) ** 2 + x4 + 0.5 * x5, np.clip(wave, 0.1, 0.9), (x1 + x2) / 2
    if setup == "B":
        baseline = np.maximum(np.maximum(x1 + x2, x3), 0) + np.maximum(x4 + x5, 0)
        return baseline, np.full(len(x), 0.5), x1 + np.logaddexp(0, x2)
    if setup == "C":
        return 2 * np.logaddexp(0, x1 + x2 + x3), 1 / (1 + np.exp(x2 + x3)), np.ones(len(x))
    first, second = np.maximum(x1 + x2 + x3, 0), np.maximum(x4 + x5, 0)
    return (first + second) / 2, 1 / (1 + np.exp(-x1) + np.exp(-x2)), first - second


def draw(setup: str, seed: int) -> Draw:
    rng, shape = np.random.default_rng([seed, SETUPS.index(setup)]), (PEOPLE + TEST_PEOPLE, FEATURES)
    x, test_x = np.split(rng.uniform(size=shape) if setup == "A" else rng.normal(size=shape), [PEOPLE])
    baseline, propensity, effect = truth(setup, x)
    treated = rng.binomial(1, propensity)
    y = baseline + (treated - 0.5) * effect + rng.normal(size=PEOPLE)
    return Draw(x, treated, y, test_x, truth(setup, test_x)[2])

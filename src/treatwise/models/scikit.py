"""Any scikit-learn estimator or pipeline as a learner."""

from typing import Any

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError
from treatwise.models.training import Means, Sample


class Scikit:
    """A regressor fits means and indicators. A classifier fits levels, and a share as two weighted copies of a row."""

    def __init__(self, estimator: Any, sample: Sample) -> None:
        from sklearn.base import clone, is_classifier, is_regressor

        self._sample, self._name = sample, type(_last_step(estimator)[1]).__name__
        try:
            self._estimator = clone(estimator)
            self._classifies, regresses = is_classifier(estimator), is_regressor(estimator)
        except (TypeError, AttributeError):
            self._classifies = regresses = False
        if not (self._classifies or regresses):
            raise InputError(
                'A learner is "glm", "boosting", "ensemble", or an instance of a scikit-learn classifier, regressor '
                f"or pipeline that ends in one. {estimator!r} is none of these."
            )
        if self._classifies and not hasattr(estimator, "predict_proba"):
            raise InputError(
                f"The learner {self._name} gives no probabilities. Wrap it in CalibratedClassifierCV, or choose a "
                "classifier with predict_proba."
            )
        self._fractional = sample.kind == "share" and not np.isin(sample.y, (0, 1)).all()
        if self._classifies and (sample.kind == "number" or self._fractional):
            self._adapt()
        settings = self._estimator.get_params()
        unseeded = [key for key, value in settings.items() if key.split("__")[-1] == "random_state" and value is None]
        self._estimator.set_params(**dict.fromkeys(unseeded, sample.seed))

    def __call__(self, rows: Integers) -> Means:
        sample = self._sample
        x, y, weights = sample.x.T[rows], sample.y[rows], sample.weights[rows]
        if not self._classifies:
            models = [self._fit(x, target, weights) for target in sample.target(rows)]
            return lambda x: np.stack([np.ravel(model.predict(x.T)) for model in models])
        if self._fractional:
            # Two copies weighted y and 1 - y have the cross-entropy of the share y.
            weights = np.concatenate([weights * (1 - y), weights * y])
            copies = np.flatnonzero(weights)
            x, y, weights = x[copies % len(rows)], (copies >= len(rows)).astype(float), weights[copies]
        model = self._fit(x, y.astype(int), weights)
        levels, first = (sample.levels, 0) if sample.kind == "levels" else (2, 1)

        def means(x: Floats) -> Floats:
            probabilities = np.zeros((levels, x.shape[1]))
            probabilities[model.classes_] = model.predict_proba(x.T).T
            return probabilities[first:]

        return means

    def _adapt(self) -> None:
        """Swap the classifier for its regressor, unless it is better used on weighted copies."""
        path, last = _last_step(self._estimator)
        linear = self._name.startswith("LogisticRegression")
        regressor = None if linear and self._fractional else _counterpart(last)
        if regressor is not None:
            self._classifies = False
            self._estimator = self._estimator.set_params(**{path[:-2]: regressor}) if path else regressor
        elif not (self._fractional and _takes_weights(last)):
            raise InputError(
                f"The learner {self._name} is a classifier, but a mean must be fitted here and it has no matching "
                "regressor. Give a regressor, which serves for probabilities too."
            )

    def _fit(self, x: Floats, y: Floats | Integers, weights: Floats) -> Any:
        from sklearn import config_context
        from sklearn.base import clone

        path, last = _last_step(self._estimator)
        extra = {f"{path}sample_weight": weights} if np.ptp(weights) else {}
        if extra and not _takes_weights(last):
            raise InputError(
                f"The learner {self._name} takes no sample_weight, and this analysis has unequal weights, from "
                "sampling weights or the bootstrap. Choose a learner that takes them, or set bootstrap = 0."
            )
        try:
            with config_context(enable_metadata_routing=False):
                return clone(self._estimator).fit(x, y, **extra)
        except ValueError as error:
            raise InputError(f"The learner {self._name} could not be fitted to {len(y):,} rows: {error}") from error


def penalty(inverse: float, lasso: bool = False) -> dict[str, Any]:
    """The penalty of a `LogisticRegression`, under names that scikit-learn changed in 1.8 and in 1.10."""
    from sklearn.linear_model import LogisticRegression

    defaults = LogisticRegression().get_params()
    kind = {"penalty": "l1"} if defaults.get("penalty") == "l2" else {"l1_ratio": 1}
    return ({"alpha": 1 / inverse} if "alpha" in defaults else {"C": inverse}) | (kind if lasso else {})


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix that addresses a pipeline's final estimator, and that estimator."""
    from sklearn.pipeline import Pipeline

    path = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        path += f"{name}__"
    return path, estimator


def _takes_weights(estimator: Any) -> bool:
    from sklearn.utils.validation import has_fit_parameter

    searched = getattr(estimator, "estimator", None) if hasattr(estimator, "refit") else None
    return bool(has_fit_parameter(estimator if searched is None else searched, "sample_weight"))


def _counterpart(classifier: Any) -> Any:
    """The regressor of the same family, with the settings that the two share, or None."""
    import sys

    from sklearn.linear_model import Ridge, RidgeCV

    name, settings = type(classifier).__name__, classifier.get_params(deep=False)
    if name == "LogisticRegression":
        strength = settings["alpha"] if settings.get("C", "deprecated") == "deprecated" else 1 / settings["C"]
        return Ridge(alpha=1e-8 if settings.get("penalty", "l2") is None else max(strength, 1e-8))
    if name == "LogisticRegressionCV":
        return RidgeCV()
    family = getattr(sys.modules[type(classifier).__module__], name.replace("Classifier", "Regressor"), None)
    if family is None or family is type(classifier) or any(settings.get(key) for key in ("estimator", "estimators")):
        return None
    try:
        regressor = family()
    except TypeError:
        return None
    own = {"loss", "criterion", "objective", "scoring", "class_weight", "strategy", "eval_metric"}
    return regressor.set_params(**{key: settings[key] for key in settings.keys() & regressor.get_params().keys() - own})

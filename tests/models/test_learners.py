"""Every learner keeps one contract, and the built-in ones find structure without inventing any."""

import builtins

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from treatwise.errors import InputError
from treatwise.models.families import Logistic, expit, level_probabilities
from treatwise.models.learners import CrossFit, fit_learner, reusing_fits
from treatwise.models.regression import Regression

BUILT_IN = ["boosting", "ensemble"]
LEARNERS = {
    **{name: name for name in BUILT_IN},
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "linear": LinearRegression(),
    "forest": RandomForestClassifier(n_estimators=5, min_samples_leaf=10),
    "histogram": HistGradientBoostingClassifier(max_iter=20, max_depth=2),
}
TARGETS = [("number", 2), ("share", 2), ("levels", 2), ("levels", 3)]
every_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
every_target = pytest.mark.parametrize(("kind", "levels"), TARGETS)
built_in = pytest.mark.parametrize("learner", BUILT_IN)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def columns(n, seed=0):
    """An intercept, three variables, a constant and a copy."""
    x = np.random.default_rng(seed).uniform(-2, 2, (3, n))
    return np.vstack([np.ones(n), x, np.zeros(n), 2 * x[0]])


def draw(eta, kind, levels=2, seed=1):
    noise = np.random.default_rng(seed).logistic(size=len(eta))
    if kind == "levels":
        return np.digitize(eta + noise, np.arange(levels - 1)).astype(float)
    return expit(eta + noise / 4) if kind == "share" else eta + noise / 2


def crossed(learner, x, y, kind, levels=2, people=None, weights=None):
    people = np.arange(len(y)) if people is None else people
    everybody = np.arange(people.max() + 1)
    weights = np.ones(len(y)) if weights is None else weights
    return CrossFit(learner, everybody % 3, everybody, 1).fit(x, y, weights, people, kind, levels)(x, people)


@every_learner
@every_target
def test_a_learner_follows_the_signal_and_repeats_itself(learner, kind, levels):
    x = columns(600)
    y = draw(1.5 * x[1], kind, levels)
    eta = crossed(learner, x, y, kind, levels)
    assert eta.shape == (levels - 1, 600)
    assert np.corrcoef(eta[-1], x[1])[0, 1] > 0.7
    assert np.array_equal(eta, crossed(learner, x, y, kind, levels))


@every_learner
@every_target
def test_a_fold_is_predicted_without_its_own_outcomes(learner, kind, levels):
    people = np.repeat(np.arange(150), 2)
    x, own = columns(300), people % 3 == 0
    y = draw(x[1], kind, levels)
    other = np.where(own, draw(-3 * x[2], kind, levels), y)
    first, second = (crossed(learner, x, values, kind, levels, people) for values in (y, other))
    assert second[:, own] == pytest.approx(first[:, own], abs=1e-5)
    assert not np.allclose(first[:, ~own], second[:, ~own])


@every_learner
@every_target
@pytest.mark.parametrize("n", [1, 2, 5, 16, 40])
def test_tiny_samples_and_absent_levels_give_finite_values(learner, kind, levels, n):
    x, lone = columns(n), np.eye(1, n)[0] * (levels - 1)
    for y in (draw(x[1], kind, levels), lone, np.zeros(n)):
        assert np.isfinite(crossed(learner, x, y, kind, levels)).all()


@every_learner
def test_with_nothing_to_learn_from_the_answer_is_the_weighted_mean(learner):
    x, y, weights = columns(60), np.arange(60.0) % 3, 1 + np.arange(60.0) % 3
    assert fit_learner(learner, x[:1], y, weights, "number")(x[:1]) == pytest.approx(8 / 6)
    eta = fit_learner(learner, x[:1], y, weights, "levels", levels=3)(x[:1, :1])
    assert level_probabilities(eta)[:, 0] == pytest.approx([1 / 6, 2 / 6, 3 / 6])
    assert fit_learner(learner, x, np.full(60, 7.0), weights, "number")(x) == pytest.approx(7)
    assert expit(fit_learner(learner, x, np.zeros(60), weights, "share")(x)) == pytest.approx(0, abs=1e-9)
    assert fit_learner(learner, x, y, weights, "levels", levels=3)(x[:, :0]).shape == (2, 0)
    assert np.isfinite(fit_learner(learner, x, y, 0 * weights, "number")(x)).all()


@every_learner
def test_weights_count_and_their_scale_does_not(learner):
    x = columns(3000)
    y = draw(x[1], "levels")
    weights = 1 + 3 * y
    eta = fit_learner(learner, x, y, weights, "levels")(x)
    assert np.average(expit(eta[0]), weights=weights) == pytest.approx(np.average(y, weights=weights), abs=0.03)
    assert fit_learner(learner, x, y, weights * 1024, "levels")(x) == pytest.approx(eta)


@every_learner
def test_a_row_with_no_weight_is_absent(learner):
    x = columns(300)
    y, kept = draw(x[1], "number"), np.arange(300) % 4 > 0
    with_zeros = fit_learner(learner, x, np.where(kept, y, 1e6), kept * 1.0, "number")(x)
    assert with_zeros == pytest.approx(fit_learner(learner, x[:, kept], y[kept], np.ones(225), "number")(x))


@built_in
@pytest.mark.parametrize("kind", ["number", "share", "levels"])
def test_curves_and_interactions_are_found(learner, kind):
    x = columns(6000)
    truth = x[1] ** 2 - 1.3 + np.sign(x[2]) * x[3] / 2
    eta = crossed(learner, x, draw(truth, kind), kind)[0]
    assert np.std(eta - truth) < 0.45 * np.std(truth)


@built_in
def test_probabilities_are_calibrated(learner):
    x = columns(8000)
    y = draw(x[1] ** 2 - 2 + x[2], "levels")
    design = np.vstack([np.ones(8000), crossed(learner, x, y, "levels")])
    line = Regression(design).maximise(Logistic(), y, np.ones(8000)).coefficients[0]
    assert line == pytest.approx([0, 1], abs=0.15)


@built_in
@pytest.mark.parametrize("n", [100, 2000])
def test_noise_gives_no_extreme_probabilities(learner, n):
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(n), rng.normal(size=(20, n))])
    p = expit(crossed(learner, x, rng.integers(2, size=n) * 1.0, "levels"))
    assert p.std() < 0.1 and p.min() > 0.15 and p.max() < 0.85


@built_in
def test_tuning_by_whole_people_does_not_reward_memorising_them(learner):
    people = np.repeat(np.arange(150), 20)
    x, y = columns(150)[:, people], draw(np.zeros(150), "levels")[people]
    by_person, by_row = (
        expit(fit_learner(learner, x, y, np.ones(3000), "levels", groups=groups)(x)).std() for groups in (people, None)
    )
    assert by_person < 0.15 < 0.3 < by_row


@built_in
def test_units_of_the_outcome_change_nothing(learner):
    x = columns(500)
    y = draw(x[1] ** 2, "number")
    assert (crossed(learner, x, 1e9 + 1e-3 * y, "number") - 1e9) * 1e3 == pytest.approx(
        crossed(learner, x, y, "number"), abs=0.01
    )


def test_the_ensemble_beats_trees_where_the_truth_is_linear():
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(800), rng.normal(size=(15, 800))])
    truth = x[1:].sum(axis=0) / 2
    boosting, ensemble = (np.std(crossed(name, x, draw(truth, "number"), "number") - truth) for name in BUILT_IN)
    assert ensemble < boosting / 2


def test_logistic_regression_fits_a_share_as_the_quasi_likelihood_does():
    x = columns(400)[:4]
    y, weights = draw(x[1] - x[2], "share"), 1 + x[3] ** 2
    eta = fit_learner(LogisticRegression(C=1e12, tol=1e-10), x, y, weights, "share")(x)
    assert eta == pytest.approx(Regression(x).maximise(Logistic(), y, weights).coefficients @ x, abs=1e-4)


def test_the_estimator_passed_in_is_left_alone():
    forest, x = RandomForestClassifier(n_estimators=3), columns(100)
    pipeline = make_pipeline(StandardScaler(), forest)
    fit_learner(pipeline, x, x[1], np.ones(100), "number")
    assert pipeline[-1] is forest and forest.random_state is None and not hasattr(forest, "estimators_")


@pytest.mark.parametrize(
    ("learner", "kind", "message"),
    [
        ("bosting", "levels", "Did you mean 'boosting'"),
        (LogisticRegression, "levels", "an instance of a scikit-learn"),
        (StandardScaler(), "levels", "an instance of a scikit-learn"),
        (object(), "levels", "an instance of a scikit-learn"),
        (LinearSVC(), "levels", "LinearSVC gives no probabilities"),
        (GaussianNB(), "number", "GaussianNB is a classifier.*Give a regressor"),
        (VotingClassifier([("a", GaussianNB())], voting="soft"), "number", "is a classifier"),
        (KNeighborsRegressor(), "number", "KNeighborsRegressor takes no sample_weight"),
        (LogisticRegression(solver="none"), "levels", "could not be fitted to 100 rows"),
    ],
)
def test_a_learner_that_cannot_serve_says_why(learner, kind, message):
    x = columns(100)
    with pytest.raises(InputError, match=message):
        fit_learner(learner, x, draw(x[1], kind), 1 + x[2] ** 2, kind)


def test_a_missing_openmp_library_is_named(monkeypatch):
    real = builtins.__import__

    def without_openmp(name, *args, **keywords):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name, *args, **keywords)

    monkeypatch.setattr(builtins, "__import__", without_openmp)
    x = columns(100)
    with pytest.raises(InputError, match="apt install libgomp1"):
        fit_learner("boosting", x, x[1], np.ones(100), "number")


def test_a_learned_probability_is_bounded_but_a_rare_level_stays_rare():
    from sklearn.tree import DecisionTreeClassifier

    x, size = np.linspace(0, 1, 2500)[None], 2500
    for share, least in ((0.5, 5 / (np.sqrt(size) * np.log(size))), (0.02, 0.05 * 0.02)):
        predict = fit_learner(DecisionTreeClassifier(), x, 1.0 * (x[0] < share), np.ones(size), "levels")
        assert np.exp(predict(x).min()) == pytest.approx(least)


def test_a_fit_is_reused_only_for_the_same_rows_and_only_inside_the_block():
    rng, people = np.random.default_rng(1), np.arange(60)
    given = {"x": rng.normal(size=(2, 60)), "y": rng.normal(size=60), "weights": np.ones(60), "people": people}

    def fit(folds=3, **changes):
        return CrossFit(LinearRegression(), people % folds, people, 1).fit(**given | changes, kind="number")

    with reusing_fits():
        first = fit()
        assert fit(x=given["x"].copy()) is first
        assert fit(folds=2) is not first
        assert all(fit(**{name: given[name] * 2}) is not first for name in ("x", "y", "weights"))
        assert fit(people=people[::-1]) is not first
    assert fit() is not first

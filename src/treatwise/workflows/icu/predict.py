"""`icu predict`: each stay's outcomes, from models that never saw the patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from treatwise.arrays import Mask
from treatwise.errors import InputError, counted, listing, located, suggestion
from treatwise.explanation import Explanation
from treatwise.files import FilePath
from treatwise.icu.cohort import Attrition, is_paper, present_at
from treatwise.icu.examples import SHOTS, WAYS, Way, check_examples
from treatwise.icu.prediction.explaining import Predictor
from treatwise.icu.prediction.fitting import Predictions, of_new_stays, out_of_fold
from treatwise.icu.prediction.targets import chosen_outcomes
from treatwise.icu.records import Icu
from treatwise.icu.splits import FOLDS, By, folds_of, lottery, splits
from treatwise.icu.times import in_words, minutes
from treatwise.running.tasks import Progress, running
from treatwise.workflows.icu.reading import IcuSource, read_icu
from treatwise.workflows.printing import Printed
from treatwise.workflows.rows import frame_csv
from treatwise.writing import write_files

if TYPE_CHECKING:
    from treatwise.icu.prediction.prompts import FewShot
    from treatwise.language.chat import Chat

CHAT_STAYS = 100


@dataclass(frozen=True, repr=False, eq=False)
class IcuPredictions(Printed):
    table: pl.DataFrame  # a row for each stay in the cohort
    time: float  # in minutes
    method: str
    attrition: Attrition
    notes: tuple[str, ...]
    few_shots: list["FewShot"]
    explained: dict[str, Any] | None  # stay, outcome and explanation
    _predictions: Predictions
    _cohort: Icu

    @property
    def outcomes(self) -> list[str]:
        return self._predictions.outcomes

    @property
    def left_out(self) -> dict[str, str]:
        """Each outcome that is not predicted, and why."""
        return self._predictions.left_out

    @property
    def no_better_than_constant(self) -> dict[str, float]:
        """Each duration that the training stays' median predicts about as well as the model, and that median."""
        return self._predictions.no_better

    def predictor(self, stay: str | int, outcome: str = "mortality", threshold: float | None = None) -> Predictor:
        """The model that predicted this stay, as a function for `treatwise.explain`."""
        return _predictor(self._predictions, self._cohort, self.time, str(stay), outcome, threshold)

    def explain(self, stay: str | int, outcome: str = "mortality", threshold: float | None = None) -> Explanation:
        """The smallest changes to the record that would move the model's prediction across `threshold`."""
        return self.predictor(stay, outcome, threshold).explanation()

    def to_dict(self) -> dict[str, Any]:
        """Everything but the table."""
        return {
            "format": 1,
            "minutes": self.time,
            "method": self.method,
            "stays": len(self.table),
            "attrition": [{"step": step, "stays": stays} for step, stays in self.attrition],
            "outcomes": self.outcomes,
            "left_out": self.left_out,
            "no_better_than_constant": self.no_better_than_constant,
            "chat_baselines": [
                {"outcome": shot.outcome, "examples": shot.way, "asked": shot.asked, "unanswered": shot.unanswered}
                for shot in self.few_shots
            ],
            "explained": self.explained and self.explained | {"explanation": self.explained["explanation"].to_dict()},
            "notes": list(self.notes),
        }

    def __rich__(self) -> Any:
        from treatwise.report.icu_predict import prediction_summary

        return prediction_summary(self.to_dict(), self.table)


def icu_predict(
    source: IcuSource,
    *,
    at: str,
    out: FilePath | None = None,
    train: IcuSource | None = None,
    outcomes: Sequence[str] = (),
    cohort: str = "present",
    split: By = "patient",
    folds: int = FOLDS,
    seed: int = 0,
    explain: str | int | None = None,
    threshold: float | None = None,
    chat: "Chat | None" = None,
    examples: Sequence[Way] = WAYS,
    shots: int = SHOTS,
    chat_stays: int = CHAT_STAYS,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> IcuPredictions:
    """Predict the stays under way `at` a time such as "24h", from what was on record by then.

    The models learn from the other `folds` of `source`, or from `train`. `explain` names a stay, whose first outcome
    is explained. With `chat`, a sample of `chat_stays` is also put to the chat model, with each kind of `examples`.
    """
    time, paper, outputs = minutes(at), is_paper(cohort), [] if out is None else [Path(out)]
    chosen_outcomes(outcomes)
    for way in examples:
        check_examples(way, shots)
    if threshold is not None and explain is None:
        raise InputError("A threshold is used only to explain. Name the stay to explain, or leave it out.")
    if chat_stays < 1:
        raise InputError(f"{chat_stays} stays were to be put to the chat model. Give 1 or more.")
    icu, attrition = present_at(read_icu(source, outputs=outputs), time, paper)
    if explain is not None:
        _row_of(icu, time, str(explain))
    notes, training = icu.notes, icu
    with running(jobs):
        if train is None:
            fold = folds_of(icu.stays, split, folds, seed)
            parts, method = list(splits(icu.stays, fold)), f"cross-validated by {split} in {fold.max() + 1} folds"
            predictions = out_of_fold(icu, time, fold, outcomes, progress)
        else:
            with located("the training data"):
                training = _of_others(present_at(read_icu(train, outputs=outputs), time, paper)[0], icu)
            parts = [(np.ones(len(training.stays), bool), np.ones(len(icu.stays), bool))]
            method = f"learnt from {counted(len(training.stays), 'training stay')}"
            predictions = of_new_stays(training, icu.known_at(time), outcomes)
            notes += tuple(f"Training data, {note}" for note in training.notes)
            notes += _unfamiliar(training, icu, time)
    explained = None
    if explain is not None:
        outcome = outcomes[0] if outcomes else predictions.outcomes[0]
        predictor = _predictor(predictions, icu, time, str(explain), outcome, threshold)
        explained = {"stay": str(explain), "outcome": outcome, "explanation": predictor.explanation()}
    few_shots = []
    if chat is not None:
        from treatwise.icu.prediction.prompts import few_shot

        known, parts = icu.known_at(time), _sampled(icu, parts, chat_stays, seed)
        few_shots = [
            few_shot(chat, training, known, parts, outcome, way, shots, seed, progress)
            for outcome in predictions.outcomes
            for way in dict.fromkeys(examples)
        ]
    answers = [column for shot in few_shots for column in shot.columns]
    table = predictions.table.with_columns(answers)
    if out is not None:
        write_files({Path(out): frame_csv(table)}, [*icu.paths, *training.paths])
    return IcuPredictions(table, time, method, attrition, notes, few_shots, explained, predictions, icu)


def _of_others(training: Icu, icu: Icu) -> Icu:
    """Without the patients to be predicted."""
    shared = training.stays["patient"].is_in(icu.stays["patient"].implode())
    if shared.all():
        raise InputError(
            "every patient in it is also to be predicted. Give other patients, under other identifiers, or leave out "
            "the training data to cross-validate."
        )
    if not shared.any():
        return training
    note = f"{counted(int(shared.sum()), 'stay')} of patients who are to be predicted: not learnt from."
    return replace(training.where(~shared), notes=(*training.notes, note))


def _unfamiliar(training: Icu, icu: Icu, time: float) -> tuple[str, ...]:
    theirs, ours = (stays.known_at(time).facts.filter(kind="admission_diagnosis") for stays in (training, icu))
    seen = pl.col("name").str.to_lowercase().is_in(theirs["name"].str.to_lowercase().unique().implode())
    if not (count := len(icu.stays) - ours.filter(seen)["stay"].n_unique()) or theirs.is_empty():
        return ()
    return (f"No training stay shares the admission diagnosis of {counted(count, 'stay')}, or it is missing.",)


def _sampled(icu: Icu, parts: list[tuple[Mask, Mask]], count: int, seed: int) -> list[tuple[Mask, Mask]]:
    asked = np.argsort(np.argsort(lottery(icu.stays["stay"], seed))) < count
    return [(rows, held & asked) for rows, held in parts if (held & asked).any()]


def _row_of(icu: Icu, time: float, stay: str) -> int:
    if (row := icu.stays["stay"].index_of(stay)) is None:
        raise InputError(
            f"Stay '{stay}' is not among the adults' first stays under way at {in_words(time)}. "
            f"Those include {listing(icu.stays['stay'].head(3))}."
        )
    return row


def _predictor(
    predictions: Predictions, icu: Icu, time: float, stay: str, outcome: str, threshold: float | None
) -> Predictor:
    if outcome in predictions.left_out:
        raise InputError(f"{outcome} was not predicted: {predictions.left_out[outcome]}.")
    if outcome not in predictions.outcomes:
        raise InputError(f"'{outcome}' was not predicted. {suggestion(outcome, predictions.outcomes)}")
    models = predictions.models[predictions.model_of[_row_of(icu, time, stay)]]
    return Predictor(models, outcome, icu.where(icu.stays["stay"] == stay).known_at(time), threshold)

"""`icu plan`: what patients like this one were usually ordered on their first day, and what needs a second look."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from treatwise.arrays import Integers, Mask
from treatwise.errors import InputError, counted, listing
from treatwise.files import FilePath
from treatwise.icu.checks import Finding, Patient, Rulebook, load_rules, patients_of
from treatwise.icu.cohort import is_paper, present_at
from treatwise.icu.drugs import load_formulary
from treatwise.icu.examples import SHOTS, Way
from treatwise.icu.plans.finished import IMITATION, Job, StayPlan, finished, in_hindsight
from treatwise.icu.plans.newcomer import newcomer
from treatwise.icu.plans.planning import MODEL, Prompting, only, parts_of
from treatwise.icu.plans.prompting import ROUNDS
from treatwise.icu.plans.sheets import ACTUAL, INSTRUCTIONS, Case, blinded
from treatwise.icu.plans.truth import Truth, true_plans
from treatwise.icu.records import DAY, Icu, Known
from treatwise.icu.splits import folds_of, lottery
from treatwise.icu.times import in_words, minutes
from treatwise.report import icu_plan as report
from treatwise.running.tasks import Progress, running
from treatwise.spreadsheets import csv_text
from treatwise.workflows.icu.check import patient_document
from treatwise.workflows.icu.reading import IcuSource, read_icu
from treatwise.workflows.printing import Printed
from treatwise.workflows.rows import frame_csv
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:
    from treatwise.language.chat import Chat

FILES = ("plans.csv", "checks.csv", "similar.csv")
RATING_FILES = ("sheet.csv", "key.csv", "instructions.txt")
MAX_RATED = 5_000


@dataclass(frozen=True, repr=False)
class IcuPlans(Printed):
    plans: Sequence[StayPlan]
    notes: Sequence[str]
    named: bool  # the user chose the stays, so each is printed
    hindsight: Mapping[str, Sequence[Finding]]  # by stay, from allergies that were entered later

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "basis": IMITATION,
            "plans": [plan.to_dict() for plan in self.plans],
            "hindsight": {stay: list(map(asdict, findings)) for stay, findings in self.hindsight.items()},
            "notes": list(self.notes),
        }

    def __rich__(self) -> Any:
        return report.plans_summary(self.plans, self.hindsight, self.named, self.notes)


def icu_plan(
    source: IcuSource,
    out: FilePath | None = None,
    *,
    stays: Sequence[str | int] | str | int = (),
    patient: FilePath | Mapping[str, Any] | None = None,
    train: IcuSource | None = None,
    rate: int | None = None,
    at: str | float = "admission",
    cohort: str = "present",
    as_needed: bool = True,
    continued: bool = True,
    formulary: FilePath | None = None,
    rules: FilePath | None = None,
    chat: "Chat | None" = None,
    rounds: int = ROUNDS,
    examples: Way = "similar",
    shots: int = SHOTS,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> IcuPlans:
    """Each stay's first-day medications, in imitation of past practice, from a model that never saw its patient.

    Args:
        source: an eICU or MIMIC-IV folder, or a TOML file that names your own tables.
        out: a folder for plans.csv, checks.csv and similar.csv.
        stays: the stays to plan for. By default the whole cohort.
        patient: one new patient, as a TOML or JSON file or its keys, planned for by learning from `source`.
        train: other records to learn from. Without them, `source` is cross-validated.
        rate: draw this many stays, and write a blinded sheet and its key into `out`. Neither is ever overwritten.
        at: by when the inputs were on record, within the first day. Orders and treatments are never inputs.
        cohort: "present" at that time, or the "paper"'s stays of 24 hours.
        as_needed, continued: whether such orders, and those still running from before admission, are part of a plan.
        formulary, rules: files that change the shipped ones.
        chat: a chat model to write the plans, in `rounds` drafts with `shots` of these `examples`.
        seed: of the folds, the stays to rate and their order.
    """
    time, paper = minutes(at), is_paper(cohort)
    named = list(dict.fromkeys(map(str, [stays] if isinstance(stays, str | int) else stays)))
    _check_request(time, out, named, patient, train, rate)
    how = Prompting(chat, rounds, examples, shots, seed) if chat else None
    book = load_rules(rules, load_formulary(formulary))
    targets = [] if out is None else [Path(out, name) for name in FILES + RATING_FILES * bool(rate)]
    inputs = [Path(path) for path in (patient, formulary, rules) if isinstance(path, str | os.PathLike)]
    check_writable(targets, inputs)

    def read(records: IcuSource, paper: bool) -> tuple[Icu, Truth, str]:
        icu, attrition = present_at(read_icu(records, outputs=targets), time, paper)
        inputs.extend(icu.paths)
        truth = true_plans(icu, book.formulary, as_needed=as_needed, continued=continued)
        return icu, truth, "; ".join(f"{step}: {count:,}" for step, count in attrition)

    icu, truth, flow = read(source, paper)
    past, past_truth, past_flow = (icu, truth, flow) if train is None else read(train, paper)
    known, history = icu.known_at(time), past.known_at(time)
    notes = [f"Inputs are what was on record at {in_words(time)}, without orders or treatments."]
    notes += [f"Planned for. {flow}."] * (train is not None) + [f"Learnt from. {past_flow}."]
    notes += [_truth_note(past_truth), *dict.fromkeys([*past.notes, *icu.notes])]
    if patient is not None:
        new, typed, strange = _newcomer(patient, history, book)
        work, notes = [Job(np.flatnonzero(truth.usable), new, [typed])], [*strange, *notes]
    else:
        wanted = _wanted(known, truth, named, rate, seed)
        if train is None:
            parts = parts_of(known, truth, folds_of(known.stays, seed=seed), wanted)
        else:
            shared = past.stays["patient"].is_in(known.stays["patient"].implode()).to_numpy()
            parts = [(np.flatnonzero(past_truth.usable & ~shared), np.flatnonzero(wanted))]
            notes += [
                f"Not learnt from, as the patient is in both: {counted(shared.sum(), 'stay')}."
            ] * shared.any().item()
        work = [_job(rest, only(known, held), book) for rest, held in parts]
    with running(jobs):
        plans = finished(history, past_truth, work, book, how, progress)
    place = {stay: row for row, stay in enumerate(known.stays["stay"])}
    plans.sort(key=lambda plan: place.get(plan.stay, 0))
    hindsight = in_hindsight(plans, icu.facts, time, book) if patient is None else {}
    if hindsight:
        notes.insert(0, f"Allergies entered later bear on {counted(len(hindsight), 'plan')}. They changed no plan, and "
                     "are reported as hindsight.")  # fmt: skip
    if how:
        silent, rejected = sum(p.checked is None for p in plans), sum(bool(p.rejected) for p in plans)
        notes.insert(0, f"The chat model gave no plan for {counted(silent, 'stay')}, and named something outside the "
                     f"formulary for {rejected:,}.")  # fmt: skip
    if out is not None:
        contents = list(map(frame_csv, report.plan_tables(plans, hindsight)))
        if rate:
            _check_unrated(out)  # again, since a chat model may have taken hours
            contents += _rating_files(plans, [truth.plans[place[plan.stay]] for plan in plans], seed)
        write_files(dict(zip(targets, contents, strict=True)), inputs)
    return IcuPlans(plans, notes, bool(named), hindsight)


def _check_request(
    time: float, out: FilePath | None, named: list[str], patient: object, train: object, rate: int | None
) -> None:
    if time >= DAY:
        raise InputError(f"at {in_words(time)} the first day's orders are already written. Give an earlier time.")
    if patient is not None and (named or train is not None or rate is not None):
        raise InputError(
            "--patient plans for one new patient, learning from DIR. Leave out --stay, --train and --rate."
        )
    if rate is not None:
        if not 1 <= rate <= MAX_RATED:
            raise InputError(f"{rate:,} stays to rate were asked for. Give from 1 to {MAX_RATED:,}.")
        if out is None or named:
            raise InputError("--rate draws its own stays and writes a sheet. Give --out DIR, and no --stay.")
        _check_unrated(out)


def _check_unrated(out: FilePath) -> None:
    for path in filter(os.path.lexists, (Path(out, name) for name in RATING_FILES)):
        raise InputError(f"{path} exists, and somebody's ratings may depend on it. Choose another folder, or move it.")


def _wanted(known: Known, truth: Truth, named: list[str], rate: int | None, seed: int) -> Mask:
    labels = known.stays["stay"]
    if rate:
        if rate > truth.usable.sum():
            raise InputError(f"only {truth.usable.sum():,} stays have an actual plan to rate. Ask for no more.")
        # Not the folds' lottery, which may draw on the same labels.
        tickets = lottery("rate " + labels, seed)
        drawn: Mask = truth.usable & (tickets <= np.sort(tickets[truth.usable])[rate - 1])
        return drawn
    if absent := sorted(set(named) - set(labels)):
        raise InputError(
            f"the cohort, which is adults' first stays, has no stay {listing(absent)}. It has {listing(labels, 3)}."
        )
    return labels.is_in(named).to_numpy() | (not named)


def _job(rows: Integers, stays: Known, book: Rulebook) -> Job:
    return Job(rows, stays, patients_of(stays, book))


def _newcomer(patient: FilePath | Mapping[str, Any], past: Known, book: Rulebook) -> tuple[Known, Patient, list[str]]:
    if isinstance(patient, Mapping):
        return newcomer(patient, "the patient", past, book)
    return newcomer(patient_document(patient), os.fspath(patient), past, book)


def _truth_note(truth: Truth) -> str:
    names = pl.Series("name", [name[2:60] for names in truth.unrecognised for name in names], pl.String)
    commonest = names.value_counts().sort("count", "name", descending=True)["name"].head(3)
    return (
        f"Of those, {truth.usable.sum():,} have a first-day plan, {(~truth.kept).sum():,} have no orders on record "
        f"and {(truth.kept & ~truth.usable).sum():,} have no recognised order that day. "
        f"{truth.unrecognised_count:,} of {counted(truth.order_count, 'first-day order')} could not be recognised"
        + (f", most often: {'; '.join(commonest)}. Add them with --formulary." if len(names) else ".")
    )


def _rating_files(plans: Sequence[StayPlan], actual: Sequence[tuple[str, ...]], seed: int) -> list[str]:
    cases = [
        Case(plan.stay, plan.portrait, {ACTUAL: given, "chat" if plan.conversation else MODEL: plan.ingredients})
        for plan, given in zip(plans, actual, strict=True)
        if plan.checked
    ]
    if not cases:
        raise InputError("the chat model gave no plan, so there is nothing to rate. Run without --rate to see why.")
    # Without the mark, Excel does not read them as UTF-8.
    return [*("\ufeff" + csv_text(rows) for rows in blinded(cases, seed)), INSTRUCTIONS]

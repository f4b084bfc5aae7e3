"""Simulates ICU stays with a known truth. One hidden severity drives physiology, support and outcomes."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import polars as pl
from scipy.special import expit

from treatwise.examples.icu.casemix import ALLERGIES, CODES, DRUGS, FOR_ANYONE, GROUPS, HISTORIES, WHEN_VENTILATED
from treatwise.writing import write_files

HOSPITALS = 8  # the last keeps no orders and charts no infusions
DAY = 1_440
# Each measurement's usual value, its change for a standard deviation of severity, its noise and its bounds.
_PHYSIOLOGY = {
    "heartrate": (102, 12, 14, 30, 220), "meanbp": (72, -9, 10, 25, 180), "respiratoryrate": (24, 4, 6, 4, 60),
    "temperature": (36.8, -0.2, 0.7, 30, 42), "wbc": (11.5, 2.5, 4, 0.5, 60), "sodium": (138, 0, 4, 115, 165),
    "bun": (24, 8, 9, 3, 150), "glucose": (155, 15, 45, 40, 900), "hematocrit": (34, -2, 5, 14, 55),
    "albumin": (3.0, -0.35, 0.4, 1, 5), "ph": (7.37, -0.05, 0.05, 6.8, 7.7),
}  # fmt: skip
_SELDOM_MEASURED = ("albumin", "ph")


@dataclass(frozen=True)
class World:
    """`tables` are in eICU's layout. `truth` has a row for each stay, with its group, risks and whole-stay outcomes."""

    tables: dict[str, pl.DataFrame]
    truth: pl.DataFrame

    def write(self, folder: Path) -> Path:
        write_files({folder / f"{name}.csv": table.write_csv() for name, table in self.tables.items()})
        return folder


@dataclass
class _Stay:
    rng: Random
    rows: dict[str, list[dict[str, Any]]]
    id: int
    hospital: int
    group: str
    severity: float
    left: int

    def add(self, table: str, **cells: Any) -> None:
        self.rows[table].append({"patientunitstayid": self.id, **cells})

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def when_ill(self, log_odds: float, slope: float) -> bool:
        return self.chance(expit(log_odds + slope * self.severity))

    def soon(self) -> int:
        """When an admission note is entered: now and then just before arrival."""
        return min(round(self.rng.expovariate(1 / 60)) - 15, self.left - 1)

    def later(self) -> int:
        return self.rng.randrange(1, self.left)


def simulate(stays: int = 800, seed: int = 0) -> World:
    """About one stay in twelve is a survivor's return, and one patient in a hundred is a child."""
    rng = Random(seed)
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for at in range(stays):
        before = rows["patient"][-1] if at else None
        returns = before and before["hospitaldischargestatus"] == "Alive" and before["age"] != "> 89"
        _simulate_stay(rng, rows, 100_001 + at, before if returns and rng.random() < 0.09 else None)
    tables = {name: pl.DataFrame(found, infer_schema_length=None) for name, found in rows.items()}
    truth = tables.pop("truth").with_columns(pl.col("patientunitstayid").cast(pl.String))
    return World(tables, truth.rename({"patientunitstayid": "stay"}))


def _simulate_stay(rng: Random, rows: dict[str, list[dict[str, Any]]], id: int, before: dict[str, Any] | None) -> None:
    name = rng.choices(list(GROUPS), [group.share for group in GROUPS.values()])[0]
    group = GROUPS[name]
    age = 16 if rng.random() < 0.01 else round(min(max(rng.gauss(group.age, 14), 18), 97))
    age = int(before["age"]) + 1 if before else age
    from_ward = not group.operative and rng.random() < 0.25
    severity = group.severity + 0.5 * from_ward + rng.gauss(0, 0.8)
    histories = [history for history, (_, chance, _) in HISTORIES.items() if rng.random() < chance]
    log_odds = -2.7 + 1.4 * severity + 0.035 * (age - 65) + 0.9 * ("cancer" in histories)
    left = max(round(DAY * math.exp(rng.gauss(0.55 + 0.35 * severity, 0.65))), 90)
    hospital = before["hospitalid"] if before else rng.randint(1, HOSPITALS)
    stay = _Stay(rng, rows, id, hospital, name, severity, left)
    died = stay.chance(expit(log_odds))
    diagnosis = rng.choice(group.diagnoses)
    stay.add(
        "patient",
        patienthealthsystemstayid=id + 400_000,
        uniquepid=before["uniquepid"] if before else f"simulated-{id}",
        hospitalid=hospital,
        gender=before["gender"] if before else rng.choice(("Female", "Male")),
        age=str(age) if age < 90 else "> 89",
        apacheadmissiondx=diagnosis,
        unittype="Cardiac ICU" if group.system == "Cardiovascular" else "Med-Surg ICU",
        unitadmitsource="Operating Room" if group.operative else "Floor" if from_ward else "Emergency Department",
        unitvisitnumber=1,
        admissionweight=round(min(max(rng.gauss(82, 18), 40), 180), 1),
        admissionheight=round(rng.gauss(170, 9)),
        hospitaladmitoffset=-rng.randint(600, 6_000) if from_ward else -rng.randint(20, 400),
        unitdischargeoffset=left,
        hospitaldischargeoffset=left + (0 if died else rng.randint(DAY, 6 * DAY)),
        hospitaldischargestatus=None if stay.chance(0.01) else "Expired" if died else "Alive",
    )
    allergies = [allergy for allergy, (chance, _) in ALLERGIES.items() if stay.chance(chance)]
    _notes(stay, diagnosis, histories, allergies)
    ventilated = stay.when_ill(-1.3 + 2.5 * group.operative + (name == "lung"), 1.1)
    days = math.ceil(rng.uniform(0.2, 0.9) * left / DAY) if ventilated else 0
    creatinine, injured = _kidneys(stay)
    _first_day(stay, age, histories, creatinine, days, expit(log_odds + rng.gauss(0, 0.5)))
    chances = _chances(stay, histories, allergies, ventilated)
    drugs = [drug for drug, chance in chances.items() if stay.chance(chance)]
    hours = max(int(rng.uniform(0.1, 0.6) * left / 60), 1) if stay.when_ill(-2.4 + (name == "sepsis"), 1.3) else 0
    if hospital < HOSPITALS:
        _orders(stay, drugs, hours)
    if delirious := stay.when_ill(-2.2 + 0.03 * (age - 65) + ventilated, 0.7):
        stay.add("diagnosis", diagnosisoffset=stay.later(), diagnosisstring="neurologic|brain|delirium", icd9code=None)
    stay.add(
        "truth",
        group=name,
        severity=round(severity, 4),
        risk=round(expit(log_odds), 5),
        died=died,
        delirium=delirious,
        kidney_injury=injured,
        ventilation_days=days,
        vasopressor_hours=hours,
        first_day_orders=";".join(drugs),
    )


def _notes(stay: _Stay, diagnosis: str, histories: list[str], allergies: list[str]) -> None:
    group, entered = GROUPS[stay.group], stay.soon()
    kind = "Operative" if group.operative else "Non-operative"
    path = f"admission diagnosis|All Diagnosis|{kind}|Diagnosis|{group.system}|{diagnosis}"
    stay.add("admissionDx", admitdxenteredoffset=entered, admitdxpath=path)
    # The first problem is the group's own. Now and then another group's comes with it.
    for owner in (group, *(other for other in GROUPS.values() if stay.chance(0.05))):
        problem, codes = stay.rng.choice(list(owner.problems.items()))
        words = f"{owner.system.lower()}|{problem}"
        for time in entered, stay.left - 1:
            stay.add("diagnosis", diagnosisoffset=time, diagnosisstring=words, icd9code=codes)
    for history in histories:
        path, _, drug = HISTORIES[history]
        path = f"notes/Progress Notes/Past History/Organ Systems/{path}"
        stay.add("pastHistory", pasthistoryoffset=entered - 5, pasthistoryenteredoffset=entered, pasthistorypath=path)
        named = {"drugname": DRUGS[drug].spellings[-1].upper(), "drughiclseqno": CODES[drug]}
        stay.add("admissiondrug", drugoffset=entered - 5, drugenteredoffset=entered, **named)
    for allergy in allergies:
        named = {"allergyname": allergy, "drughiclseqno": CODES.get(allergy)}
        stay.add("allergy", allergyoffset=entered - 5, allergyenteredoffset=entered, **named)


def _kidneys(stay: _Stay) -> tuple[float, bool]:
    """Draw creatinine before arrival and then daily. Returns the first day's highest, and whether it ever doubled."""
    baseline = math.exp(stay.rng.gauss(0.15 * stay.severity, 0.3))
    times = [-120, *range(60, stay.left, DAY)]
    onset = stay.rng.choice(times[1:]) if stay.when_ill(-2.0, 1.0) else math.inf
    values = [round(baseline * stay.rng.uniform(0.93, 1.07) * (2.2 if time >= onset else 1), 2) for time in times]
    for time, value in zip(times, values, strict=True):
        result = {"labname": "creatinine", "labresult": value, "labmeasurenamesystem": "mg/dL"}
        stay.add("lab", labresultoffset=time, labresultrevisedoffset=time + 45, **result)
    return max(values[:2]), onset < math.inf


def _first_day(stay: _Stay, age: int, histories: list[str], creatinine: float, days: int, risk: float) -> None:
    rng, severity, vent = stay.rng, stay.severity, int(days > 0)
    support = "mechanical ventilation" if vent else "oxygen therapy"
    stay.add("treatment", treatmentoffset=stay.soon(), treatmentstring=f"pulmonary|breathing|{support}")
    worst = {
        name: round(min(max(rng.gauss(usual + slope * severity, noise), low), high), 2)
        for name, (usual, slope, noise, low, high) in _PHYSIOLOGY.items()
    }
    worst |= {name: -1 for name in worst if stay.chance(0.6 if name in _SELDOM_MEASURED else 0.05)}
    awake = 1 - expit(1.5 * severity - 2 + 2 * (stay.group == "brain") + rng.gauss(0, 0.8))
    coma = {part: 1 + round(awake * (best - 1)) for part, best in (("eyes", 4), ("motor", 6), ("verbal", 5))}
    stay.add("apacheApsVar", vent=vent, intubated=vent, creatinine=creatinine, **coma, **worst)
    chronic = {"metastaticcancer": int("cancer" in histories), "diabetes": int("diabetes" in histories)}
    stay.add("apachePredVar", electivesurgery=int(GROUPS[stay.group].operative), oobventday1=vent, **chronic)
    score = max(round(rng.gauss(52 + 19 * severity + 0.4 * (age - 65), 6)), 5) if stay.chance(0.95) else -1
    for version, predicted in ("IV", min(1.2 * risk, 1)), ("IVa", risk):
        stay.add(
            "apachePatientResult",
            apacheversion=version,
            apachescore=score,
            predictedhospitalmortality=round(predicted, 4) if score > 0 else -1,
            unabridgedactualventdays=days or None,
        )


def _chances(stay: _Stay, histories: list[str], allergies: list[str], ventilated: bool) -> dict[str, float]:
    chances = FOR_ANYONE | {HISTORIES[history][2]: 0.6 for history in histories}
    chances |= (WHEN_VENTILATED if ventilated else {}) | GROUPS[stay.group].drugs
    avoided = [drug for allergy in allergies for drug in ALLERGIES[allergy][1]]
    return {drug: chance * (0.15 if drug in avoided else 1) for drug, chance in chances.items()}


def _orders(stay: _Stay, drugs: list[str], vasopressor_hours: int) -> None:
    rng, first_day = stay.rng, min(stay.left, DAY)
    orders = [(drug, int(first_day * rng.random() ** 3) + 1, "No") for drug in drugs]
    if stay.chance(0.3):
        orders.append((rng.choice(list(DRUGS)), stay.later(), "Yes"))
    if stay.left > 2 * DAY:
        orders.append((rng.choice(list(DRUGS)), rng.randrange(DAY + 60, stay.left), "No"))
    for name, start, cancelled in orders:
        drug = DRUGS[name]
        stay.add(
            "medication",
            drugorderoffset=start - rng.randint(0, 30),
            drugstartoffset=start,
            drugordercancelled=cancelled,
            drugname=None if stay.chance(0.25) else drug.spellings[stay.hospital % 2],
            drughiclseqno=CODES[name],
            dosage=drug.dosage,
            routeadmin=drug.route,
            frequency=drug.frequency,
            prn="Yes" if "PRN" in drug.frequency else "No",
            drugstopoffset=start + rng.randint(DAY, 4 * DAY),
        )
    if vasopressor_hours:
        name = ("Norepinephrine (mcg/min)", "Levophed (ml/hr)")[stay.hospital % 2]
        for hour in (*range(0, vasopressor_hours, 2), vasopressor_hours):
            rate = rng.randint(2, 20) if hour < vasopressor_hours else 0
            stay.add("infusiondrug", infusionoffset=10 + 60 * hour, drugname=name, drugrate=rate)

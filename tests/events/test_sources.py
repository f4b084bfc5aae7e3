"""Each standard source, on small simulated folders and, where they are at hand, on the published samples."""

import gzip
import tomllib
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import shared_data

import treatwise


def spec_of(name, path):
    spec = tomllib.loads((Path(__file__).parent / "specs" / f"{name}.toml").read_text())
    spec["source"]["path"] = str(path)
    return spec


def write(folder, tables):
    for name, text in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        content = "".join(line.strip() + "\n" for line in text.strip().splitlines()).encode()
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def rows(spec, *columns):
    return treatwise.cohort(spec, jobs=1).table.select(columns).rows()


OMOP = {
    "PERSON.csv": "person_id,gender_concept_id,year_of_birth\n1,8507,1950\n2,8532,1960\n3,8532,1970\n4,8507,1940",
    "observation_period.csv": """person_id,observation_period_start_date,observation_period_end_date
        1,2000-01-01,2010-07-10
        1,2010-07-11,2012-01-01
        2,2000-01-01,2012-01-01
        3,2011-01-01,2012-01-01
        4,2000-01-01,2010-07-05
        9,2000-01-01,2012-01-01""",
    "drug_exposure.csv": """person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date,days_supply
        1,1118088,2010-07-01,2010-07-31,
        2,1124300,2010-07-01,2010-07-01,30
        3,1118084,2010-07-01,2010-07-01,30
        4,1118084,2010-07-01,2010-07-01,30""",
    "condition_occurrence.csv": """person_id,condition_concept_id,condition_start_date
        1,4027663,2005-01-01
        2,55,2010-08-15""",
    "measurement.csv": """person_id,measurement_concept_id,measurement_date,value_as_number,unit_concept_id
        1,7,2010-06-01,1.5,8840
        2,7,2010-06-01,100,8749""",
    "death.csv": "person_id,death_date\n1,2010-09-10",
    "concept.csv": "concept_id,concept_name\n4027663,Peptic ulcer",
    "concept_ancestor.csv": "ancestor_concept_id,descendant_concept_id\n1118084,1118088\n192671,55",
}


@pytest.mark.parametrize("form", ["folder", "database"])
def test_omop_with_descendants_joined_observation_and_death(tmp_path, form):
    path = write(tmp_path, OMOP)
    if form == "database":
        with duckdb.connect(path := tmp_path / "cdm.duckdb") as db:
            for name in OMOP:
                db.read_csv(str(tmp_path / name)).create(name.removesuffix(".csv"))
        saved = path.read_bytes()
    spec = spec_of("omop", path)
    spec["treatments"]["nsaid"]["once"] = False
    units = {"8840": 1, "8749": 0.01}
    spec["covariates"]["lab"] = {"table": "measurement", "codes": [7], "summary": "last", "units": units}
    assert rows(spec, "id", "age", "sex", "ulcer", "lab", "nsaid", "censored", "death", "bleed") == [
        ("1", 60, "male", 1, 1.5, "celecoxib", 0, 0, 0),
        ("1", 60, "male", 1, 1.5, "celecoxib", 0, 0, 0),  # the end date is a day of supply
        ("1", 60, "male", 1, 1.5, "none", 0, 1, 0),
        ("2", 50, "female", 0, 1, "diclofenac", 0, 0, 0),
        ("2", 50, "female", 0, 1, "none", 0, 0, 1),
        ("4", 70, "male", 0, None, "celecoxib", 1, 0, None),
    ]
    assert form == "folder" or path.read_bytes() == saved


def test_omop_5_4_with_clock_times_source_codes_and_the_end_of_a_procedure(tmp_path):
    tables = {
        "procedure_occurrence.csv": """person_id,procedure_concept_id,procedure_date,procedure_datetime,procedure_end_date,procedure_end_datetime
            2,5,2010-07-01,2010-07-01 10:00:00,2010-07-02,2010-07-02 11:00:00""",  # noqa: E501
        "measurement.csv": """person_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number
            2,7,2010-06-30,2010-06-30 09:00:00,1
            2,7,2010-07-01,,2
            2,7,2010-07-02,2010-07-02 00:00:00,3""",
        "condition_occurrence.csv": """person_id,condition_concept_id,condition_start_date,condition_source_value
            2,0,2010-07-04,K92.2""",
    }
    spec = {
        "source": {"type": "omop", "path": str(write(tmp_path, OMOP | tables)), "clock_times": True},
        "index": {"treatment": "dialysis", "washout": "1 year"},
        "periods": {"length": "1 day"},
        "covariates": {"lab": {"table": "measurement", "codes": [7], "summary": "last", "unaffected": True}},
        "treatments": {"dialysis": {"table": "procedure_occurrence", "codes": [5]}},
        "outcomes": {"bleed": {"table": "condition_occurrence.source", "codes": ["K92*"]}},
    }
    # A result with no time of day, or with midnight, may have come after ten o'clock.
    assert rows(spec, "lab", "dialysis", "bleed") == [(1, 1, 0), (2, 1, 0), (3, 0, 1)]


def test_meds_with_static_events_shards_and_units_in_codes(tmp_path):
    def day(number):
        return datetime(2020, 1, number, 9)

    events = [
        (1, None, "GENDER//F", None),
        (1, datetime(1960, 1, 5, 9), "MEDS_BIRTH", None),
        (1, day(4), "LAB//1//mg/dL", 7.1),
        (1, day(5), "ADMISSION//URGENT", None),
        (1, day(6), "MEDICATION//x", None),
        (1, day(8), "MEDS_DEATH", None),
        (2, day(4), "LAB//1//g/L", 0.5),
        (2, day(5), "ADMISSION//PLANNED", None),
        (2, day(7), "DISCHARGE", None),
    ]
    schema = {"subject_id": pl.Int64, "time": pl.Datetime, "code": pl.String, "numeric_value": pl.Float32}
    for (subject,), shard in pl.DataFrame(events, schema, orient="row").group_by("subject_id"):
        shard.write_parquet(tmp_path / "data" / f"split{subject}" / "0.parquet", mkdir=True)
    codes = pl.DataFrame({"code": ["MEDICATION//x"], "description": ["Exemplin"]})
    codes.write_parquet(tmp_path / "metadata" / "codes.parquet", mkdir=True)
    spec = {
        "source": {"type": "meds", "path": str(tmp_path)},
        "index": {"codes": ["ADMISSION//*"]},
        "periods": {"length": "2 days", "until": "last record"},
        "covariates": {"lab": {"codes": ["LAB//1//*"], "summary": "last"}},
        "treatments": {"drug": {"names": ["exemplin"], "gap": "forever"}},
        "outcomes": {"death": {"table": "death"}},
    }
    with pytest.raises(treatwise.InputError, match="mixes 2 units"):
        treatwise.cohort(spec, jobs=1)
    spec["covariates"]["lab"]["units"] = {"mg/dL": 1, "g/L": 100}
    assert rows(spec, "id", "age", "sex", "lab", "drug", "death") == [
        ("1", 60, "f", 7.1, 0, 0),
        ("1", 60, "f", 7.1, 1, 1),
        ("2", None, None, 50, 0, 0),
    ]


EICU = {
    "patient.csv.gz": """patientunitstayid,patienthealthsystemstayid,uniquepid,hospitalid,age,gender,unittype,admissionweight,hospitaladmitoffset,unitdischargeoffset,hospitaldischargeoffset,hospitaldischargestatus
        1,10,p-1,5,> 89,Female,MICU,60,-10,3000,3000,Expired
        2,20,p-1,5,40,Male,MICU,,-10,1500,2000,Alive
        3,30,p-3,6,50,Male,MICU,80,-10,3000,3000,Alive""",  # noqa: E501
    "medication.csv.gz": """patientunitstayid,drugorderoffset,drugstartoffset,drugstopoffset,drughiclseqno,drugname,drugordercancelled
        1,1990,2000,-5,7,,No
        2,100,100,5000,7,HEPARIN,Yes
        2,100,100,5000,8,Heparin flush,No""",  # noqa: E501
    "lab.csv.gz": """patientunitstayid,labresultoffset,labresultrevisedoffset,labname,labresult,labmeasurenamesystem
        1,100,200,creatinine,1.0,mg/dL
        1,1400,1500,creatinine,3.0,mg/dL""",
    "diagnosis.csv.gz": 'patientunitstayid,diagnosisoffset,diagnosisstring,icd9code\n2,9,a|sepsis,"038.9, A41.9"',
    "apacheApsVar.csv.gz": "patientunitstayid,heartrate\n1,120\n2,-1",
}


def test_eicu_with_late_results_cancelled_orders_and_silent_hospitals(tmp_path):
    spec = spec_of("eicu", write(tmp_path, EICU))
    spec["covariates"]["sepsis"] = {"table": "diagnosis", "codes": ["A41*"], "summary": "ever"}
    result = treatwise.cohort(spec, jobs=1)
    columns = "id", "age", "heart_rate", "sepsis", "creatinine", "anticoagulant", "discharged", "death"
    assert result.table.select(columns).rows() == [
        ("1", pytest.approx(90, abs=0.01), 120, 0, 1, 0, 0, 0),
        ("1", pytest.approx(90, abs=0.01), 120, 0, 3, 1, 0, 1),
        ("2", pytest.approx(40, abs=0.01), None, 1, None, 0, 1, 0),
    ]
    assert ("At a hospital that reports medication", 2) in result.attrition
    assert result.protocol["data"]["cluster"] == "patient"


def test_eicu_follows_a_hospital_stay_through_its_units(tmp_path):
    later = {  # 2,000 minutes after unit stay 1, though its id is lower
        "patient.csv.gz": "\n0,10,p-1,5,> 89,Female,SICU,99,-2010,1000,1000,Expired",
        "medication.csv.gz": "\n0,800,800,950,7,HEPARIN,No",
        "lab.csv.gz": "\n0,100,200,creatinine,5.0,mg/dL\n0,300,900,creatinine,9.0,mg/dL",
    }
    tables = {name: text.replace("1,1990,2000,-5,7,,No", "1,0,0,9,8,,No") for name, text in EICU.items()}
    spec = spec_of("eicu", write(tmp_path, {name: text + later.get(name, "") for name, text in tables.items()}))
    assert rows(spec, "id", "weight", "creatinine", "anticoagulant", "death") == [
        ("1", 60, 1, 0, 0),
        ("1", 60, 5, 1, 1),
        ("2", None, None, 0, 0),
    ]


MIMIC = {
    "hosp/patients.csv": "subject_id,gender,anchor_age,anchor_year\n1,F,70,2148\n2,M,30,2150",
    "hosp/admissions.csv": """subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,hospital_expire_flag
        1,10,2149-01-01 08:00:00,2149-01-03 08:00:00,,URGENT,0
        1,11,2150-01-01 00:00:00,2150-01-01 20:00:00,2150-01-01 20:30:00,URGENT,1
        2,20,2150-01-01 00:00:00,2150-01-01 10:00:00,,URGENT,0""",
    "hosp/diagnoses_icd.csv": "subject_id,hadm_id,icd_code,icd_version\n1,10,4019,9\n2,20,I10,10",
    "hosp/labevents.csv": """subject_id,itemid,charttime,storetime,valuenum,valueuom
        1,50912,2149-12-31 23:00:00,2150-01-01 01:00:00,2.5,mg/dL""",
    "icu/icustays.csv": """subject_id,first_careunit,intime,outtime
        1,MICU,2150-01-01 00:00:00,2150-01-01 20:00:00
        2,MICU,2150-01-01 00:00:00,2150-01-01 09:00:00""",
    "icu/d_items.csv": "itemid,label\n220045,Heart Rate\n221906,Norepinephrine",
    "icu/chartevents.csv": """subject_id,itemid,charttime,storetime,valuenum,valueuom
        1,220045,2150-01-01 01:00:00,,80,bpm
        1,220045,2150-01-01 02:00:00,,100,bpm
        1,220045,2150-01-01 07:00:00,,140,bpm""",
    "icu/inputevents.csv": "subject_id,itemid,starttime,endtime\n1,221906,2150-01-01 06:00:00,2150-01-01 13:00:00",
}


def test_mimic_knows_results_when_stored_and_diagnoses_at_discharge(tmp_path):
    columns = "id", "age", "hypertension", "creatinine", "heart_rate", "norepinephrine", "discharged", "death"
    assert rows(spec_of("mimic", write(tmp_path, MIMIC)), *columns) == [
        ("1", 72, 1, None, None, 0, 0, 0),
        ("1", 72, 1, 2.5, 90, 1, 0, 1),
        ("2", 30, 0, None, None, 0, 1, 0),
    ]


def test_mimic_follows_deaths_after_discharge(tmp_path):
    patients = "subject_id,gender,anchor_age,anchor_year,dod\n1,F,70,2148,2150-01-01\n2,M,30,2150,2150-01-03"
    spec = spec_of("mimic", write(tmp_path, MIMIC | {"hosp/patients.csv": patients}))
    spec["source"]["after_discharge"] = True
    with pytest.raises(treatwise.InputError, match="not recorded after discharge"):
        treatwise.cohort(spec, jobs=1)
    spec["treatments"]["norepinephrine"]["gap"] = "forever"
    assert rows(spec, "id", "death") == [("1", 0), ("1", 1), ("2", 0), ("2", 0), ("2", 0), ("2", 1)]


def test_leaving_the_unit_counts_from_the_index_stay_on(tmp_path):
    stays = MIMIC["icu/icustays.csv"] + "\n1,CCU,2149-01-01 09:00:00,2149-01-02 09:00:00"
    spec = spec_of("mimic", write(tmp_path, MIMIC | {"icu/icustays.csv": stays}))
    spec["index"] |= {"codes": ["MICU"], "after": "570 minutes", "washout": "none"}
    spec["competing"] = {"left": {"table": "unit_discharge"}}
    assert rows(spec, "id", "death") == [("1", 1)]


def reported(name, data, folder):
    """Builds a published sample's cohort, and studies it with the starter protocol, less its bootstrap."""
    result = treatwise.cohort(spec_of(name, shared_data.path(data)), out=folder / "cohort.parquet", jobs=1)
    result.protocol.write_text(result.starter.replace("bootstrap = 500", "bootstrap = 0\nsimulations = 1"))
    study = treatwise.study(result.protocol, out=folder / "results", jobs=1)
    assert all(step in study.html for step, _ in result.attrition[1:])
    assert "Everybody in the data" not in study.html
    return result.table, study


def test_the_omop_sample_gives_its_known_counts_and_a_report(tmp_path):
    table, study = reported("omop", "icu/omop-sample", tmp_path)
    arms = table.group_by("nsaid").agg(pl.n_unique("id"), pl.sum("bleed")).sort("nsaid")
    assert arms.rows() == [("celecoxib", 1_800, 355), ("diclofenac", 830, 124)]
    # The arms differ in opposite directions with and without an ulcer, which one odds ratio cannot show.
    people = table.group_by("id", "ulcer", "nsaid").agg(pl.max("bleed"))
    risks = people.group_by("ulcer").agg(
        pl.len(), *(pl.col("bleed").filter(nsaid=arm).mean().alias(arm) for arm in ("celecoxib", "diclofenac"))
    )
    standardised = ((risks["celecoxib"] - risks["diclofenac"]) * risks["len"]).sum() / people.height
    for method in ("dr", "gformula"):
        assert study.contrast("celecoxib", method=method).estimate == pytest.approx(standardised, abs=0.003)


def test_the_eicu_demo_gives_its_deaths_and_a_report(tmp_path):
    table, _ = reported("eicu", "icu/eicu-demo", tmp_path)
    stays = pl.read_csv(shared_data.path("icu/eicu-demo/patient.csv.gz"), infer_schema=False)
    died = stays.filter(
        pl.col("patientunitstayid").is_in(table["id"].implode()),
        pl.col("hospitaldischargeoffset").cast(int) <= 8 * 1_440,
        hospitaldischargestatus="Expired",
    )
    assert died["patienthealthsystemstayid"].n_unique() == died.height > 50
    assert set(table.filter(death=1)["id"]) == set(died["patientunitstayid"])


def test_irregular_visits_become_years_and_a_report(tmp_path):
    table, study = reported("pbcseq", "longitudinal", tmp_path)
    assert study.contrast("trt_1").reference == "trt_0"
    visits = pl.read_csv(shared_data.path("longitudinal/pbcseq.csv"), infer_schema_length=None)
    last = visits.filter(pl.col("day") <= 3 * 365.25, pl.col("futime") > 3 * 365.25).group_by("id").last().sort("id")
    assert table.filter(period=3)["bilirubin"].to_list() == last["bili"].to_list()
    ended = visits.filter(pl.col("futime") <= 8 * 365.25, day=0)["status"]
    assert (table["death"].sum(), table["transplant"].sum()) == ((ended == 2).sum(), (ended == 1).sum())


def test_the_mimic_demo_loads():
    result = treatwise.cohort(spec_of("mimic", shared_data.path("icu/mimic-iv-demo")), jobs=1)
    assert result.attrition[:2] == [("People in the records", 100), ("With the index event", 100)]
    assert 60 < result.table["heart_rate"].mean() < 110
    assert result.table["norepinephrine"].sum() > 0


def test_a_treatment_chosen_once_is_compared_by_arm_and_doubly_robustly():
    rng = np.random.default_rng(1)
    frail = rng.random(4_000) < 0.5
    arm = rng.random(4_000) < np.where(frail, 0.9, 0.4)
    died = rng.random(4_000) < np.where(arm, np.where(frail, 0.7, 0.1), 0.3)
    people = pl.DataFrame(
        {"id": range(4_000), "start": 0, "end": 1, "frail": frail * 1, "arm": arm * 1, "died": died * 1}
    )
    spec = {
        "source": {"time_unit": "day"},
        "people": {"id": "id", "end": "end"},
        "tables": {"entry": {"id": "id", "time": "start"}, "exit": {"id": "id", "time": "end"}},
        "index": {"table": "entry"},
        "periods": {"length": "1 day", "count": 1},
        "covariates": {"frail": {"table": "people", "column": "frail"}},
        "treatments": {"arm": {"table": "people", "column": "arm"}},
        "outcomes": {"died": {"table": "exit", "column": "died"}},
    }
    result = treatwise.cohort(spec, dict.fromkeys(("people", "entry", "exit"), people), jobs=1)
    protocol = result.protocol
    protocol["analysis"]["bootstrap"] = 0
    standardised = sum(
        (frail == level).mean() * (died[(frail == level) & arm].mean() - died[(frail == level) & ~arm].mean())
        for level in (0, 1)
    )
    study = treatwise.study(protocol, result.table, jobs=1)
    assert study.contrast("arm_1").estimate == pytest.approx(standardised, abs=0.005)
    assert study.contrast("arm_1", method="gformula").estimate == pytest.approx(standardised, abs=0.005)

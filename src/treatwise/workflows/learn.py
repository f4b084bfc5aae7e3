"""`learn`: from a protocol and its data to a policy, valued on people that it was not fitted to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from treatwise.estimation.bootstrap import Progress
from treatwise.files import FilePath
from treatwise.learning.findings import Learning, PolicyValue
from treatwise.learning.pipeline import learn_policy
from treatwise.learning.setting import for_learning
from treatwise.protocol.reading import read_protocol
from treatwise.running.tasks import running
from treatwise.spreadsheets import csv_text
from treatwise.workflows.apply import LearnedPolicy
from treatwise.workflows.notebook import notebook_progress
from treatwise.workflows.planning import tabular
from treatwise.workflows.printing import Printed
from treatwise.workflows.resuming import given_to
from treatwise.workflows.study import FILES, StudyResult, input_files
from treatwise.writing import check_writable, write_files


@dataclass(frozen=True, repr=False, eq=False)
class LearnResult(Printed):
    policy: LearnedPolicy
    learning: Learning
    study: StudyResult  # of the policy and its comparators, on the held-out people

    @property
    def headline(self) -> str:
        return self.learning.headline

    def value(self, policy: str = "learned") -> PolicyValue:
        """A policy's value by the method behind the headline."""
        return {value.policy: value for value in reversed(self.learning.values)}[policy]

    def to_json(self) -> str:
        return self.study.to_json(learning=self.learning)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    @cached_property
    def html(self) -> str:
        from treatwise.report.learning import learning_page

        return learning_page(self.learning, self.study.results)

    def save(self, out: FilePath) -> Path:
        """Write the policy, the report, the results and the tables into a folder, and return the report's path."""
        files = {"report.html": self.html, "results.json": self.to_json(), "policy.json": self.policy.saved.to_json()}
        files |= {"values.csv": csv_text(map(_flat, self.learning.values)), **self.study.tables()}
        write_files({Path(out) / name: text for name, text in files.items()}, self.study.inputs)
        return Path(out) / "report.html"

    def __rich__(self) -> Any:
        from treatwise.report.learning_terminal import learning_summary

        return learning_summary(self.learning, self.study.results)

    def _repr_html_(self) -> str:
        from treatwise.report.learning import learning_fragment

        return learning_fragment(self.learning, self.study.results)


def _flat(value: PolicyValue) -> dict[str, object]:
    row: dict[str, object] = {}
    for key, cell in vars(value).items():
        if key in ("value", "versus_practice", "versus_best_single"):
            row |= {key: cell.estimate, f"{key}_low": cell.low, f"{key}_high": cell.high}
        else:
            row[key] = " ".join(cell) if key == "flags" else cell
    return row


def learn(
    protocol: FilePath | Mapping[str, Any],
    data: Any = None,
    *,
    out: FilePath | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> LearnResult:
    """Learn a treatment policy. The arguments are those of `study`; the protocol needs [utility] and [learn]."""
    document = read_protocol(protocol)
    inputs = input_files(document, data)
    if out is not None:
        check_writable([Path(out) / name for name in (*FILES, "policy.json", "values.csv")], inputs)
    with running(jobs, cluster) as run, notebook_progress(progress) as progress:
        source = tabular(document, data)
        planned = source.planned(for_learning(source.document))
        if out is not None:
            run.save_in(Path(out), given_to("learn", [planned]))
        policy, learning, results = learn_policy(planned, progress)
        if source.inputs:
            from treatwise.notes.columns.telling import telling_words

            words = telling_words(policy, planned.tasks[0], source.inputs)
            learning = replace(learning, statistics=[*learning.statistics, *words])
        result = LearnResult(LearnedPolicy(policy), learning, StudyResult(results, inputs))
        if out is not None:
            result.save(out)
    return result

"""Plans a protocol's analysis, first turning any notes that it names into columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from treatwise.estimation.planning import Plan, plan
from treatwise.estimation.task import Check, Task
from treatwise.protocol.reading import Document
from treatwise.records.cells import folded
from treatwise.records.cohort import WITH_LEVELS

if TYPE_CHECKING:
    from treatwise.notes.columns.inputs import Inputs


@dataclass(frozen=True)
class Tabular:
    """A protocol and its data, with no text left in either."""

    document: Document
    data: Any
    inputs: Sequence["Inputs"] = ()
    checks: Mapping[str, Check] = field(default_factory=dict)  # by the column that was read
    redrawn: Callable[[int], Any] | None = None

    def planned(self, document: Document) -> Plan:
        """`document` is this one, with a command's defaults."""
        planned = plan(document, self.data)
        if self.inputs:
            from treatwise.notes.columns.overlap import with_text_checks

            planned = with_text_checks(planned, self.inputs)
        tasks = [replace(task, checks=(*task.checks, *self._reading_checks(task))) for task in planned.tasks]

        def redrawn(imputation: int) -> list[Task]:
            assert self.redrawn is not None
            others = plan(document, self.redrawn(imputation)).tasks
            return [replace(other, checks=task.checks) for other, task in zip(others, tasks, strict=True)]

        return replace(planned, tasks=tasks, redrawn=redrawn if self.redrawn else None)

    def _reading_checks(self, task: Task) -> list[Check]:
        """One check of all that this outcome's estimates rest on, since imputations are pooled by a check's name."""
        protocol, name = task.document.protocol, task.cohort.outcome.name
        outcome = protocol.outcomes[name]
        ends = name, outcome.competing, outcome.duration, outcome.competing_duration, protocol.censoring.column
        read = {folded(x) for x in task.document.inputs([*protocol.treatments, *filter(None, ends)])}
        checks = [check for column, check in self.checks.items() if folded(column) in read]
        checks = [check for check in checks if not check.passed] or checks
        return [replace(first, message=" ".join(check.message for check in checks)) for first in checks[:1]]


def tabular(document: Document, data: Any) -> Tabular:
    if not document.protocol.text:
        return Tabular(document, data)
    from treatwise.notes.columns.leaks import plan_terms  # which imports SciPy
    from treatwise.notes.columns.preparing import prepare

    found = prepare(document, data)
    if found.inputs and (cut := plan_terms(plan(for_study(found.document), found.table), found.inputs)):
        found = prepare(document, data, cut)
    return Tabular(found.document, found.table, found.inputs, found.checks, found.redrawn)


def for_study(document: Document) -> Document:
    """Where a text gives components and the protocol is silent, the models that read them are cross-fitted."""
    protocol, given = document.protocol, document.protocol.analysis.model_fields_set
    if not any(use.summary.components for use in document.texts):
        return document
    keys: dict[str, Any] = {}
    if "methods" not in given and all(t.type in (None, *WITH_LEVELS) for t in protocol.treatments.values()):
        keys["methods"] = ["dr"]
    written = any(t.model for t in protocol.treatments.values()) or any(o.model for o in protocol.outcomes.values())
    if "learner" not in given and not written and {"dr", "tmle"} & {*keys.get("methods", protocol.analysis.methods)}:
        keys["learner"] = "ensemble"
    return replace(
        document, protocol=protocol.model_copy(update={"analysis": protocol.analysis.model_copy(update=keys)})
    )


def plan_study(document: Document, data: Any) -> Plan:
    source = tabular(document, data)
    return source.planned(for_study(source.document))

"""Models of what happens at the end of a period, and the reward and survival that they imply."""

from collections.abc import Callable, Collection, Mapping

from treatwise.arrays import Floats, Value
from treatwise.errors import InputError
from treatwise.estimation.modifiers import with_modifiers
from treatwise.estimation.weights import event_model
from treatwise.models.conditional import Conditional
from treatwise.models.laws import Law, Levels, Normal
from treatwise.protocol.formulas import Formulas
from treatwise.records.cohort import YES_NO, Cohort, Ending, Variable

# These stand beside variables' names as keys. No column can be called any of them.
COMPETING, FINISHING, VALUE = "`competing", "`finishing", "`value"


class Events:
    """The hazards of the competing event and of finishing, and the outcome's value where it is not an event."""

    def __init__(self, cohort: Cohort, formulas: Formulas, modifiers: Collection[str]) -> None:
        """A default model's treatment effect may vary with the `modifiers`."""
        outcome, panel, value = cohort.outcome, cohort.panel, None
        at_risk, competed = cohort.reached(Ending.COMPETING), cohort.ended(Ending.COMPETING)
        competing = event_model(outcome.competing or "", formulas.competing, cohort, at_risk, competed)
        at_risk, finished = cohort.reached(Ending.FINISHED), cohort.ended(Ending.FINISHED)
        if outcome.type == "survival":
            finishing = event_model(outcome.name, formulas.outcome, cohort, at_risk, finished)
        else:
            if not finished.any():
                raise InputError(f"{formulas.outcome.place}: '{outcome.name}' is never measured. Check that column.")
            early = at_risk & (panel.when < panel.periods - 1)
            finishing = event_model("the end of an episode", formulas.finishing, cohort, early, finished)
            binary, measured = outcome.type == "binary", at_risk if outcome.per_period else finished
            variable = Variable(outcome.name, "binary", YES_NO) if binary else Variable(outcome.name, "normal")
            value = Conditional(variable, formulas.outcome, cohort, measured, cohort.reward)
        found = {COMPETING: (competing, competed), VALUE: (value, cohort.reward), FINISHING: (finishing, finished)}
        self.models = {
            name: with_modifiers(model, cohort, modifiers, y.astype(float, copy=False))
            for name, (model, y) in found.items()
            if model
        }

    @property
    def by_role(self) -> dict[str, dict[str, Conditional]]:
        competing = {name: model for name, model in self.models.items() if name == COMPETING}
        return {"competing event": competing, "outcome": {k: m for k, m in self.models.items() if k != COMPETING}}


def expectations(
    cohort: Cohort, laws: Mapping[str, Law], predict: Callable[[str], Floats], last: Value
) -> tuple[Value, Value]:
    """The expected reward of a period, and the chance of going on. `last` marks the final period."""

    def mean(name: str) -> Value:
        law = laws[name]
        assert isinstance(law, Levels | Normal)
        return law.mean(predict(name))

    finishing = mean(FINISHING) if FINISHING in laws else 0.0
    reward = finishing
    if VALUE in laws:
        finishing = finishing + last * (1 - finishing)
        if cohort.outcome.per_period:
            reward = mean(VALUE)
        else:
            reward = finishing * mean(VALUE) if last is not False or FINISHING in laws else 0.0
    if COMPETING not in laws:
        return reward, 1 - finishing
    competing = mean(COMPETING)
    return competing * cohort.outcome.competing_value + (1 - competing) * reward, (1 - competing) * (1 - finishing)

"""One report's answer to one question: the direction, the passages behind it, and the numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treatwise.errors import InputError
from treatwise.evidence.article import Article, Question
from treatwise.evidence.direction import Reader
from treatwise.evidence.findings import NUMBER_FIELDS, Direction, Label, Numbers
from treatwise.evidence.numbers import extract_numbers
from treatwise.evidence.numbers.visits import CHANGE

if TYPE_CHECKING:
    from treatwise.language.chat import Chat

LABELS = {
    "increased": "Significantly increased",
    "decreased": "Significantly decreased",
    "no_difference": "No significant difference",
}
UNSURE = 0.6
_DOUBTED = 0.55
_OPPOSITE: dict[Label, Label] = {"increased": "decreased", "decreased": "increased"}
# How the warnings about a second reading begin.
BY_CHAT, DISAGREES = "Read by a chat model", "The chat model disagrees with the rules"
NO_REPLY = "The chat model gave no answer"


@dataclass(frozen=True)
class Finding:
    question: Question
    article: Article
    direction: Direction
    numbers: Numbers

    @property
    def sentence(self) -> str:
        question, direction = self.question, self.direction
        subject = f"{question.outcome}, with {question.intervention} against {question.comparator}"
        if direction.abstained:
            return f"No answer: this report does not seem to address {subject}."
        chance = direction.probabilities[direction.label]
        sure = f"{min(chance, 0.99):.0%} likely to be what the report says"
        sentence = f"{'Unsure. ' * (chance < UNSURE)}{LABELS[direction.label]}: {subject} ({sure})."
        return sentence + " That does not show that there is no effect." * (direction.label == "no_difference")

    def to_dict(self) -> dict[str, Any]:
        direction, numbers = self.direction, self.numbers
        values = {name: quoted.value for name, quoted in numbers.values.items()}
        return {
            "label": direction.label,
            "abstained": direction.abstained,
            "probabilities": direction.probabilities,
            "evidence": [
                {"text": e.passage.text, "place": e.passage.place, "part": e.passage.part, "score": e.score}
                for e in direction.evidence
            ],
            "numbers": {name: _whole(values.get(name)) for name in NUMBER_FIELDS},
            "number_sources": {name: vars(quoted) for name, quoted in numbers.values.items()},
            "outcome_type": numbers.outcome_type,
            "ratio": numbers.ratio and vars(numbers.ratio),
            "warnings": numbers.warnings,
            "checked": False,
        }


def _whole(value: float | None) -> float | None:
    return int(value) if value is not None and value % 1 == 0 else value


class TwoReaders(Reader):
    """The shipped reader, and a chat model that reads the numbers after the rules."""

    def __init__(self, first: Reader, chat: "Chat") -> None:
        self._first, self._chat = first, chat
        self._ahead: dict[tuple[Article, Question], Finding] = {}

    def direction(self, article: Article, question: Question) -> Direction:
        return self._first.direction(article, question)

    def read_again(self, findings: Sequence[Finding]) -> list[Finding]:
        """Several prompts go at once. One that gets no answer leaves its finding as it was, with a warning."""
        from treatwise.evidence.second_reading import excerpt, with_reply
        from treatwise.language.replies import NoAnswer

        shown = {
            k: found
            for k, each in enumerate(findings)
            if not each.direction.abstained
            and (found := excerpt(each.article, each.question, each.direction.evidence)).passages
        }
        read = list(findings)
        for k, reply in zip(shown, self._chat.each(lambda each: each.ask(self._chat), shown.values()), strict=True):
            numbers = findings[k].numbers
            if isinstance(reply, NoAnswer):
                numbers = replace(numbers, warnings=[*numbers.warnings, f"{NO_REPLY}: {reply}"])
            else:
                numbers = with_reply(numbers, shown[k], reply)
            read[k] = _reconciled(replace(findings[k], numbers=numbers))
        return read

    def read_ahead(self, articles: Sequence[Article], question: Question) -> None:
        """Read these together, for a caller that will ask for them one by one."""
        read = self.read_again([by_rules(self, article, question) for article in articles])
        self._ahead = {(each.article, question): each for each in read}

    def answer(self, article: Article, question: Question) -> Finding:
        return self._ahead.get((article, question)) or self.read_again([by_rules(self, article, question)])[0]


def answer(reader: Reader, article: Article, question: Question) -> Finding:
    return reader.answer(article, question) if isinstance(reader, TwoReaders) else by_rules(reader, article, question)


def by_rules(reader: Reader, article: Article, question: Question) -> Finding:
    direction = reader.direction(article, question)
    # Numbers from a report that does not address the question would be some other outcome's.
    numbers = (
        Numbers(question.outcome_type)
        if direction.abstained
        else extract_numbers(article, question, direction.evidence)
    )
    return _reconciled(Finding(question, article, direction, numbers))


def _reconciled(finding: Finding) -> Finding:
    """A direction that the numbers contradict is never sure: its chance is shared with the opposite one."""
    direction, numbers = finding.direction, finding.numbers
    opposite = _OPPOSITE.get(direction.label)
    # A greater reduction may be printed as the smaller number, so there the sign says nothing.
    if opposite is None or numbers.direction != opposite or CHANGE.search(finding.question.outcome):
        return finding
    both = direction.probabilities[direction.label] + direction.probabilities[opposite]
    chances = direction.probabilities | {direction.label: _DOUBTED * both, opposite: (1 - _DOUBTED) * both}
    label = direction.label if chances[direction.label] > chances["no_difference"] else "no_difference"
    doubt = (
        f"The wording suggests that the outcome {direction.label}, but these numbers point the other way. Check both."
    )
    numbers = replace(numbers, warnings=list(dict.fromkeys([*numbers.warnings, doubt])))
    return replace(finding, direction=replace(direction, label=label, probabilities=chances), numbers=numbers)


def unanswered(why: str) -> dict[str, Any]:
    """The line for a question whose article could not be read."""
    return {
        "label": "no_difference",
        "abstained": True,
        "probabilities": dict.fromkeys(LABELS, 1 / 3),
        "evidence": [],
        "numbers": dict.fromkeys(NUMBER_FIELDS),
        "error": why,
    }


def one_of(articles: list[Article], record: int | None, path: Path) -> Article:
    if (record is None and len(articles) != 1) or (record is not None and not 1 <= record <= len(articles)):
        raise InputError(f"{path}: it holds {len(articles):,} records. Say which, with --record N or as {path.name}#N.")
    return articles[(record or 1) - 1]

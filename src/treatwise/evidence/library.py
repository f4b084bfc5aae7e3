"""A folder of trial reports: reading them all, and ranking them for a question in free text."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from treatwise.errors import InputError, listing
from treatwise.evidence.article import Article, Passage
from treatwise.evidence.reading import SUFFIXES, read_articles
from treatwise.running.tasks import Progress, run_tasks

MAX_FILES = 100_000
_WORD = re.compile(r"\w+")
_STOP = frozenset(
    "a an and are as at be by compared did do does for from how in is it of on or than that the to versus vs was were "  # noqa: SIM905
    "what which with".split()
)
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class Entry:
    key: str  # the path within the folder, and "#3" for a file's third record
    article: Article | None
    fault: str | None = None


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Name the one that holds the articles.")
    found = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(root, name) for name in names if name.lower().endswith(tuple(SUFFIXES)) and name[0] != "."]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder}: it holds over {MAX_FILES:,} articles, which is the limit.")
    if not found:
        raise InputError(f"{folder}: it holds no article. Their names should end in {listing(sorted(SUFFIXES))}.")
    return sorted(found)


def entries(folder: Path, paths: Sequence[Path], progress: Progress | None = None) -> Iterator[Entry]:
    """Each article in turn. One that cannot be read is reported, and does not stop the rest."""
    for done, path in enumerate(paths, 1):
        key = path.relative_to(folder).as_posix()
        try:
            articles = read_articles(path)
        except InputError as error:
            yield Entry(key, None, str(error))
        else:
            yield from (Entry(key + f"#{k}" * (len(articles) > 1), article) for k, article in enumerate(articles, 1))
        if progress:
            progress(done, len(paths))


@dataclass(frozen=True)
class Hit:
    file: str
    title: str
    score: float
    passages: list[Passage]


def _stem(word: str) -> str:
    return (word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") if len(word) > 3 else word)[:7]


@dataclass(frozen=True)
class _Match:
    key: str
    title: str
    length: int
    counts: Counter[str]
    passages: list[tuple[set[str], Passage]]  # each with the question's words that it holds


def ranked(library: Iterator[Entry], question: str, top: int) -> tuple[list[Hit], list[str]]:
    """Articles by BM25, with the title and abstract counted thrice, each with its best passages; and the unreadable."""
    return _best(_matches(library, _terms(question)), top)


def searched(folder: Path, question: str, top: int, progress: Progress | None) -> tuple[list[Hit], list[str]]:
    """`ranked` for a folder, whose files are shared among the workers of the run in progress."""
    paths, terms = files_in(folder), _terms(question)
    found = run_tasks(lambda k: _matches(entries(folder, [paths[k]]), terms), len(paths), progress)
    return _best([match for some in found for match in some], top)


def _terms(question: str) -> list[str]:
    terms = list(dict.fromkeys(_stem(word) for word in _WORD.findall(question.casefold()) if word not in _STOP))
    if not terms:
        raise InputError("the question has no word to search for. Name a treatment or an outcome.")
    return terms


def _matches(library: Iterator[Entry], terms: list[str]) -> list[_Match | str]:
    """For each entry, what it holds of the question or why it could not be read."""
    # Finding the question's words directly is far quicker than splitting every article into words.
    pattern = re.compile(r"\b(?:" + "|".join(re.escape(term.removesuffix("y") or term) for term in terms) + r")\w*")
    found: list[_Match | str] = []
    for entry in library:
        if entry.article is None:
            found.append(entry.fault or "")
            continue
        counts, matching = Counter[str](), []
        for passage in entry.article.passages:
            if words := [stem for stem in map(_stem, pattern.findall(passage.text.casefold())) if stem in terms]:
                counts.update(words * (3 if passage.part in ("title", "abstract") else 1))
                matching.append((set(words), passage))
        matching.sort(key=lambda match: -len(match[0]))
        length = sum(len(passage.text) for passage in entry.article.passages)
        found.append(_Match(entry.key, entry.article.title, length, counts, matching[:30]))
    return found


def _best(matches: list[_Match | str], top: int) -> tuple[list[Hit], list[str]]:
    read = [match for match in matches if isinstance(match, _Match)]
    holding = Counter(term for match in read for term in match.counts)
    rarity = {term: math.log(1 + (len(read) - n + 0.5) / (n + 0.5)) for term, n in holding.items()}
    hits, usual = [], sum(match.length for match in read) / max(len(read), 1)
    for match in (match for match in read if match.counts):
        damping = _K1 * (1 - _B + _B * match.length / usual)
        score = sum(rarity[term] * n * (_K1 + 1) / (n + damping) for term, n in match.counts.items())
        # An exact sum, since a set's order differs from one process to the next.
        best = sorted(match.passages, key=lambda each: -math.fsum(map(rarity.__getitem__, each[0])) * _worth(each[1]))
        hits.append(Hit(match.key, match.title, score, [passage for _, passage in best[:3]]))
    return sorted(hits, key=lambda hit: -hit.score)[:top], [fault for fault in matches if isinstance(fault, str)]


def _worth(passage: Passage) -> float:
    """A result says more than an aim or the title, which is shown anyway."""
    if passage.part == "title":
        return 0.1
    return 1.5 if re.search("result|finding|conclusion", passage.section.casefold()) else 1.0

"""Abbreviations that an article's text leaves undefined: those of its tables' footnotes, and customary ones."""

import re
from functools import lru_cache

from treatwise.evidence.article import Article
from treatwise.evidence.direction import words
from treatwise.evidence.direction.index import Index

_DEFINED = re.compile(r"(?<![\w-])([A-Z][\w-]{1,9}) ?[:,=]? ([A-Za-z][^;:,.=]{3,70})")
_CUSTOMARY = {
    **dict.fromkeys(("AE", "AEs"), "adverse events"),
    **dict.fromkeys(("SAE", "SAEs"), "serious adverse events"),
    **dict.fromkeys(("QoL", "QOL"), "quality life"),
    "BP": "blood pressure",
    "SBP": "systolic blood pressure",
    "DBP": "diastolic blood pressure",
    "BMI": "body mass index",
    "LOS": "length stay",
    "Hb": "haemoglobin",
    "IL": "interleukin",
    "TNF": "tumour necrosis factor",
    "HDL": "high density lipoprotein",
    "LDL": "low density lipoprotein",
    "CRP": "c reactive protein",
}
_WORD = re.compile(r"[^\W\d_]+")


@lru_cache(maxsize=16)
def glossary(article: Article) -> dict[str, tuple[str, ...]]:
    """The stems for which each abbreviation stands."""
    found: dict[str, tuple[str, ...]] = {}
    for table in article.tables:
        for short, long in _DEFINED.findall(table.footnotes):
            if not short[1:].islower() and short[0].lower() == long[0].lower():
                found.setdefault(short, tuple(filter(None, map(words.stem, words.tokens(long)))))
    return {short: tuple(map(words.stem, long.split())) for short, long in _CUSTOMARY.items()} | found


def abbreviated(phrase: str, index: Index) -> str:
    """`phrase` with "IL" for "interleukin", where the article mostly writes the one and never ties it to the other."""
    for short, long in glossary(index.article).items():
        used = index.frequency[words.stem(short)] if short in index.meanings and short not in index.long_forms else 0
        if not long or used <= min(index.frequency[term] for term in long):
            continue
        said = [word for word in _WORD.finditer(phrase) if words.stem(word[0])]
        for at in range(len(said)):
            run = said[at : at + len(long)]
            if tuple(words.stem(word[0]) for word in run) == long:
                phrase = phrase[: run[0].start()] + short + phrase[run[-1].end() :]
                break
    return phrase

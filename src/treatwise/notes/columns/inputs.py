"""Turns what was known in each note into columns, in the same way for learning and for applying."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError
from treatwise.files import FilePath
from treatwise.language.embedding import Embedder
from treatwise.language.embedding_models import DEFAULT_MODEL
from treatwise.language.tfidf import Counts, counts_of, term_key
from treatwise.notes.columns import components
from treatwise.notes.columns.named import field_values
from treatwise.notes.columns.plans import Parts, phrases_pattern, split_plan, terms_of, words_pattern
from treatwise.notes.columns.sources import Notes
from treatwise.policies.text import Components, SavedText
from treatwise.protocol.texts import component_names, written_name
from treatwise.records.layout import ROW
from treatwise.records.panel import Panel


@dataclass(eq=False)
class Inputs:
    name: str
    notes: Notes
    settings: SavedText
    model: FilePath | None = None  # of embeddings, where the settings' own will not do
    known_phrases: Sequence[str] = ()
    inherited: bool = False  # whether the components, and what is cut, are a saved policy's
    cut: Sequence[str] = ()  # the words that these notes' endings were cut at

    @property
    def gives_inputs(self) -> bool:
        return bool(self.settings.components or self.settings.fields)

    @cached_property
    def parts(self) -> list[Parts]:
        if self.settings.keep_plan:
            return [Parts(text, None) for text in self.notes.texts]
        words = words_pattern(self.settings.treatment_words) if self.settings.treatment_words else None
        headings = tuple(self.settings.plan_headings or ())
        phrases = phrases_pattern(self.settings.plan_phrases) if self.settings.plan_phrases else None
        parts = [split_plan(text, words, headings, phrases) for text in self.notes.texts]
        if not (digests := set(self.settings.plan_terms)):
            return parts
        is_plan = cache(lambda sentence: not digests.isdisjoint(map(term_key, terms_of(sentence))))
        return [part.without(is_plan) for part in parts]

    @cached_property
    def usable(self) -> Integers:
        """The notes that hold more than a plan."""
        return np.flatnonzero([bool(part.known) for part in self.parts])

    @cached_property
    def known(self) -> list[str]:
        return [self.parts[k].known for k in self.usable]

    @cached_property
    def by_row(self) -> Integers:
        """Each row's position in `known`, or -1."""
        return self.notes.index_by_row(self.usable)

    @cached_property
    def counts(self) -> Counts:
        return counts_of(self.known)

    @cached_property
    def embedder(self) -> Embedder:
        saved = self.settings.components
        if saved and not (self.model or saved.model):
            raise InputError("the policy was learned with an embedding model in a folder. Name it with --model.")
        embedder = Embedder(model := self.model or (saved and saved.model) or DEFAULT_MODEL)
        if saved and saved.model_sha256 != embedder.sha256:
            raise InputError(
                f"{model} is not the embedding model that the policy was learned with: its files differ. Name a "
                "folder that holds that model with --model, or learn again."
            )
        return embedder

    @cached_property
    def embeddings(self) -> Floats:
        return components.embedded(self.known, self.embedder)

    def scores(self, saved: Components) -> Floats:
        vectors = components.word_vectors(saved, self.counts) if saved.features == "tfidf" else self.embeddings
        if vectors.shape[1] != saved.matrix.shape[1]:
            raise InputError("the policy's components are damaged. Run `treatwise learn` again.")
        return components.scores(saved, vectors)

    def notes_on(self, panel: Panel, rows: Integers) -> tuple[Integers, Integers]:
        """Which of a panel's `rows` have a note of their own, and its position in `known`."""
        source = panel.column(ROW)[rows]
        own = ~np.isnan(source) & ((panel.when[rows] == 0) | (self.settings.role == "covariate"))
        notes = np.where(own, self.by_row[np.nan_to_num(source).astype(np.int64)], -1)
        return np.flatnonzero(notes >= 0), notes[notes >= 0]

    def words_on(self, panel: Panel, rows: Integers) -> tuple[Integers, Counts]:
        """Those rows, and the common words of their notes."""
        kept, notes = self.notes_on(panel, rows)
        return kept, Counts(self.counts.terms, self.counts.matrix[notes]).common(panel.who[rows[kept]])

    def columns(self) -> dict[str, pl.Series]:
        """A value for each row of the table. Without a note it is blank, unless `missing` is "indicator"."""
        settings, columns = self.settings, dict[str, pl.Series]()
        at = pl.Series(self.by_row).set(pl.Series(self.by_row < 0), None)
        if settings.components:
            scores = self.scores(settings.components)
            for name, values in zip(component_names(self.name, scores.shape[1]), scores.T, strict=True):
                column = pl.Series(values).gather(at)
                columns[name] = column.fill_null(0.0) if settings.missing == "indicator" else column
        read = field_values(self.known, settings.fields, settings.definitions) if settings.fields else {}
        for name, field in read.items():
            columns[name] = field.filled(settings.unmentioned.get(name)).gather(at)
        if settings.missing in ("indicator", "exclude"):
            columns[written_name(self.name)] = pl.Series(self.by_row >= 0).cast(pl.Int8)
        return columns

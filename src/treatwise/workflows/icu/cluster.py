"""`icu cluster`: which patients are alike."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from treatwise.arrays import Floats
from treatwise.files import FilePath
from treatwise.icu.clusters.clustering import Clustering, clustered, mapped
from treatwise.icu.clusters.summary import WHOLE_STAY, Summary, clusters_of, default_time
from treatwise.icu.clusters.vectors import Embed, tfidf
from treatwise.icu.cohort import is_paper, present_at
from treatwise.icu.times import minutes
from treatwise.spreadsheets import csv_text
from treatwise.workflows.icu.reading import IcuSource, read_icu
from treatwise.workflows.printing import Printed
from treatwise.writing import write_files

FILES = ("report.html", "stays.csv", "clusters.json")


@dataclass(frozen=True, repr=False, eq=False)
class IcuClusters(Printed):
    summary: Summary
    stays: pl.DataFrame  # stay, patient, cluster, name, and the labels that the clusters were compared with
    clustering: Clustering
    inputs: tuple[Path, ...]

    @cached_property
    def map(self) -> Floats:
        """The t-SNE coordinates of the first rows of `clustering.sample`."""
        return mapped(self.clustering.apart, self.summary.seed)

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self.summary)}

    def html(self) -> str:
        from treatwise.report.icu_cluster import cluster_page

        return cluster_page(self.summary, self.clustering, self.map)

    def save(self, out: FilePath) -> None:
        rows = csv_text(self.stays.iter_rows(named=True), self.stays.columns)
        contents = self.html(), rows, json.dumps(self.to_dict(), indent=1, allow_nan=False)
        write_files({Path(out, name): text for name, text in zip(FILES, contents, strict=True)}, self.inputs)

    def __rich__(self) -> Any:
        from treatwise.report.icu_cluster import cluster_summary

        return cluster_summary(self.summary)


def icu_cluster(
    source: IcuSource,
    out: FilePath | None = None,
    *,
    at: str | float | None = None,
    cohort: str = "present",
    clusters: int | None = None,
    embedding: FilePath | None = None,
    seed: int = 0,
    tables: Mapping[str, Any] | None = None,
) -> IcuClusters:
    """Cluster adults' first stays by age, sex, admission diagnosis and problem list.

    Args:
        source: an eICU or MIMIC-IV folder, or a TOML file that names your own tables.
        out: a folder for report.html, stays.csv and clusters.json.
        at: by when the diagnoses were on record: "admission", "24h" and so on, or "discharge" for the whole stay.
            By default 24 hours or, where the records hold few diagnoses by then, discharge. The result says which.
        cohort: "present" at that time, or the "paper"'s stays of 24 hours.
        clusters: how many. By default the number with the best silhouette.
        embedding: an embedding model's name or folder, in place of TF-IDF.
        seed: of the resampling, the map, and the sample on which a large cohort's tree is grown.
        tables: frames or paths in place of the source's tables.
    """
    paper = is_paper(cohort)
    stated = None if at is None else WHOLE_STAY if str(at).strip().lower() == "discharge" else minutes(at)
    icu = read_icu(source, tables=tables, outputs=[Path(out, name) for name in FILES] if out is not None else ())
    time = default_time(icu) if stated is None else stated
    start = 0.0 if time == WHOLE_STAY else time
    icu, attrition = present_at(icu, start, paper)
    found = clustered(icu.known_at(time), clusters, _embed(embedding), seed)
    described = clusters_of(found, icu, start)
    summary = Summary(
        minutes=None if time == WHOLE_STAY else time,
        embedding=None if embedding is None else str(embedding),
        seed=seed,
        attrition=[*attrition, ("Has a diagnosis on record", int(np.sum(found.labels >= 0)))],
        stays_in_tree=len(found.sample),
        number_chosen_by="silhouette" if clusters is None else "user",
        silhouette=found.silhouette,
        clusters=described,
        agreement=found.agreement,
        notes=list(icu.notes),
    )
    label = pl.Series(found.labels).replace(-1, None)
    names = pl.Series([cluster.name for cluster in described]).gather(label)
    stays = icu.stays.select("stay", "patient", cluster=label + 1, name=names).hstack(found.references)
    result = IcuClusters(summary, stays, found, icu.paths)
    if out is not None:
        result.save(out)
    return result


def _embed(model: FilePath | None) -> Embed:
    if model is None:
        return tfidf
    from treatwise.language.embedding import Embedder

    return Embedder(model).embed

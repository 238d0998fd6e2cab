"""Which tables a page may ask for, and how they are written into it."""

import re
from collections.abc import Callable

from benchmarks import report as benchmarks
from tuning.report import (
    estimators,
    finding,
    papers,
    reconstruction,
    semi_supervised,
    texts,
    trust,
    zoo_entries,
)
from tuning.report.cells import Table

TABLES: dict[str, Callable[..., Table]] = {
    "schulz": papers.schulz,
    "le": papers.le,
    "vowel_kernel": papers.vowel_kernel,
    "kernel_centers": papers.centers,
    "semi": semi_supervised.mnist,
    "ablation": semi_supervised.ablation,
    "variants": semi_supervised.variants,
    "semi_conv": semi_supervised.convolutions,
    "batch_sizes": semi_supervised.batch_sizes,
    "other_data": semi_supervised.other_data,
    "untidy_data": semi_supervised.untidy_data,
    "conv_variants": semi_supervised.conv_variants,
    "conv_other_images": semi_supervised.conv_on_other_images,
    "methods": semi_supervised.standard_methods,
    "sensors": semi_supervised.sensor_windows,
    "table_checks": semi_supervised.checked_tables,
    "transfer": zoo_entries.transferred,
    "one_shot": zoo_entries.one_shot,
    "strokes_mnist": zoo_entries.mnist_on_codes,
    "frozen_series": zoo_entries.frozen_series,
    "fine_tuned_series": zoo_entries.fine_tuned_series,
    "reconstructions": zoo_entries.reconstructions,
    "gaps": reconstruction.gaps,
    "narrow_noise": reconstruction.noise,
    "detectors": reconstruction.detectors,
    "estimators": estimators.against_peers,
    "held_out": estimators.held_out,
    "interval_coverage": estimators.interval_coverage,
    "embedded": estimators.embedded,
    "text_classes": texts.classes,
    "class_names": texts.names,
    "tags": texts.tags,
    "long_texts": texts.long,
    "text_calibration": texts.calibration,
    "calibration": trust.calibration,
    "keras_calibration": trust.keras_calibration,
    "audited": trust.audited,
    "simulated_audits": trust.simulated_audits,
    "accepted_on_tables": trust.accepted_on_tables,
    "intervals": trust.intervals,
    "unfamiliar": trust.unfamiliar,
    "wrong_labels": trust.wrong_labels,
    "first_rows": trust.first_rows,
    "labeler": trust.simulated_labeler,
    "recall": finding.recall,
    "remaining": finding.remaining,
    "rare_accepted": finding.accepting,
    "groups": finding.groups,
    "flagged": finding.flagged,
    "removal": finding.removal,
    "photos_by_name": finding.photos,
    "zoo": zoo_entries.entries,
    "waits": benchmarks.waits,
    "recipe": benchmarks.recipe,
    "times": benchmarks.times,
    "scale": benchmarks.scale,
    "search_memory": benchmarks.search_memory,
    "table_limits": benchmarks.table_limits,
    "embedding": benchmarks.embedding,
    "precision": texts.precisions,
    "paired_precision": texts.paired_precisions,
    "page_waits": benchmarks.page_waits,
    "project_waits": benchmarks.project_waits,
}


def with_current_tables(page: str) -> str:
    """Rewrite each table that follows a line `<!-- table: NAME ARGUMENT... -->`."""
    return re.sub(r"<!-- table: (.+) -->\n(?:\|.*\n)*", _rewritten, page)


def _rewritten(match: re.Match[str]) -> str:
    name, *arguments = match[1].split()
    header, *body = TABLES[name](*arguments)
    rows = [header, ["---"] * len(header), *body]
    markdown = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"<!-- table: {match[1]} -->\n{markdown}"

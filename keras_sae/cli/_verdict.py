"""What evidence says of a model, in the sentences that a command prints and its report shows."""

from typing import NamedTuple

from keras_sae.cli._audit import GET_AN_AUDIT
from keras_sae.cli._evidence import Evidence
from keras_sae.cli._held_out import Ranking, shown

_ROWS = {
    "cross-validation": "labeled rows, each held out in turn",
    "audit": "random rows that it has not trained on",
    "new labels": "labeled rows that it has not trained on",
}


class Sentence(NamedTuple):
    """A page sets its figure in bold."""

    start: str
    figure: str = ""
    end: str = ""

    def __str__(self) -> str:
        return "".join(self)


def sentences(evidence: Evidence) -> list[Sentence]:
    """Where classes are uneven, the ranking comes first."""
    found = [
        _of_ranking(shown(evidence.classes[place]), ranking, evidence.are_chosen)
        for place, ranking in evidence.rankings.items()
    ]
    found.append(_of_score(evidence))
    if evidence.are_chosen:
        found.insert(0, Sentence("", f"The {evidence.measure.name} on the table is not known."))
        why = "`suggest` chose these rows, and they are unlike the others: often harder."
        found.append(Sentence(f"{why} {GET_AN_AUDIT}"))
    elif evidence.source != "audit":
        found.append(
            Sentence("That holds for other rows as far as the labeled ones are like them.")
        )
    return found


def _of_score(evidence: Evidence) -> Sentence:
    measure = evidence.measure
    start = f"On {len(evidence.rows):,} {_ROWS[evidence.source]}, the model's {measure.name} is "
    end = "."
    if evidence.interval:
        low, high = map(measure.format, evidence.interval)
        end = f", and between {low} and {high} with 95% confidence."
    return Sentence(start, measure.format(evidence.score), end)


def _of_ranking(name: str, ranking: Ranking, are_chosen: bool) -> Sentence:
    low, high = ranking.interval
    interval = "" if are_chosen else f" ({low:.3f} to {high:.3f}; chance gives 0.5)"
    return Sentence(
        f"The class {name} is rare, so ranking says more than accuracy. Its AUC is ",
        f"{ranking.auc:.3f}",
        f"{interval}, and its average precision {ranking.average_precision:.2f} (chance gives "
        f"{ranking.by_chance:.2f}).",
    )

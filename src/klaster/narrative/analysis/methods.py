"""The methods paragraph, in the words of a paper, and its references."""

import math
from collections.abc import Iterator

from klaster.analysis.findings import Findings, Solution
from klaster.evidence.significance import Significance
from klaster.formatting import percent, plural, series
from klaster.methods.registry import METHODS
from klaster.narrative.account import reduced_to
from klaster.narrative.analysis.common import (
    has_latent_classes,
    if_short,
    ks_tried,
    overall_p,
    worded,
)
from klaster.narrative.analysis.search import (
    Cited,
    own_reason,
    search_k,
    search_method,
    search_preparing,
)
from klaster.report.document import Text
from klaster.tables.preparation.fitted import CODE_METRICS, Preparation
from klaster.version import __version__
from klaster.wording import references as works

_SCALES = {
    **dict.fromkeys(["auto", "z", "log"], "{variables} were standardised to z scores."),
    "range": "{variables} were scaled by their range.",
    "robust": "{variables} were centred on their medians and scaled by a robust spread.",
    "decimal": "{variables} were divided by a power of ten.",
    "rank": "{variables} were replaced by their percentile ranks.",
    "bins": "{variables} were cut into bins.",
    "common": "{variables} were not standardised, but counted in steps of their common scale.",
    "none": "{variables} were left in their own units.",
}
_METRICS = {
    "braycurtis": "Bray-Curtis",
    "sqeuclidean": "squared Euclidean",
    "precomputed": "the given",
}
_COMMON_NOUNS = ("cosine", "correlation")
_CRITERIA = {
    "gaps": "gaps",
    "test": "a Monte Carlo test",
    "silhouette": "silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "bic": "mixture BIC",
    "elbow": "the elbow",
    "longest_branch": "the longest branch",
}
_CRITERIA_WORKS = {
    "silhouette": works.ROUSSEEUW_1987,
    "calinski_harabasz": works.CALINSKI_1974,
    "bic": works.SCHWARZ_1978,
}


def testing_method(test: Significance) -> str:
    """Name the method that clusters the data and the random tables in the test against chance."""
    return METHODS[test.method].title


def tests_own_clusters(findings: Findings, test: Significance) -> bool:
    """Say whether the test against chance makes its clusters as those on show were made."""
    is_altered = findings.settings.given("min_size", "centres", "merge")
    is_whole = not (findings.search and findings.search.is_extended)
    return test.method == findings.method and is_whole and not is_altered


def is_chosen_by_bic(findings: Findings) -> bool:
    """Say whether the method's own BIC settled the number of clusters."""
    return findings.entry.chooses_by_bic and not findings.settings.fixed_k


def empty_clusters(k: int, n_empty: int) -> str:
    """Say that the method made `n_empty` clusters beside the `k` that hold rows."""
    one = "The method also made {count} cluster that holds no row, beside the {k} shown."
    many = "The method also made {count} clusters that hold no row, beside the {k} shown."
    return plural(n_empty, one, many, k=k)


def methods_paragraph(findings: Findings, solution: Solution) -> tuple[Text, list[Text]]:
    """Say what was done, fully enough for a reader to judge it, and list the works cited."""
    parts = [
        *_cases_and_variables(findings),
        *search_preparing(findings),
        *_preparing(findings),
        *_clustering(findings, solution),
        *_judging(findings, solution),
        f"The analysis used klaster {__version__} (random seed {findings.settings.seed}).",
    ]
    sentences: list[str] = []
    for part in parts:
        if isinstance(part, str):
            sentences.append(part)
        elif sentences[-1].endswith(")."):  # a citation joins the brackets that are there
            sentences[-1] = f"{sentences[-1][:-2]}; {part.cited})."
        else:
            sentences[-1] = f"{sentences[-1][:-1]} ({part.cited})."
    listed = sorted({part.listed for part in parts if not isinstance(part, str)})
    return Text(" ".join(sentences)), [Text(work, "reference") for work in listed]


def _cases_and_variables(findings: Findings) -> Iterator[str]:
    intake, columns = findings.intake, findings.columns
    cases = intake.n_cases or intake.rows_used
    names = if_short(worded(findings, columns), 12) or if_short(columns, 12)
    one = "We clustered {cases:,} cases on {count} variable."
    many = "We clustered {cases:,} cases on {count} variables."
    if names:
        one = "We clustered {cases:,} cases on {count} variable ({names})."
        many = "We clustered {cases:,} cases on {count} variables ({names})."
    if columns:
        yield plural(len(columns), one, many, cases=cases, names=names)
    else:
        yield f"We clustered {cases:,} cases."
    if intake.has_weights:
        yield "The cases had sampling weights."


def _preparing(findings: Findings) -> Cited:
    intake, preparation = findings.intake, findings.intake.preparation
    if count := intake.left_out.get("no_weight"):
        one = "Lack of {lacking} excluded {count} further row."
        many = "Lack of {lacking} excluded {count} further rows."
        lacking = "a weight or a frequency" if intake.n_cases else "a weight"
        yield plural(count, one, many, lacking=lacking)
    if preparation is None:
        if findings.settings.similarity:
            yield "Similarities were converted to distances."
        return
    if count := intake.left_out.get("total"):
        yield plural(
            count, "We left out {count} aggregate row.", "We left out {count} aggregate rows."
        )
    if count := intake.left_out.get("missing_value"):
        one = "Missing values excluded {count} further case."
        yield plural(count, one, "Missing values excluded {count} further cases.")
    if has_latent_classes(findings):
        if intake.missing_values and preparation.missing != "drop":
            yield "A case that lacked only some values entered the likelihood with the others."
        yield from _logarithms(findings, preparation)
        if preparation.scale in ("rank", "bins"):  # no other scale changes the model
            yield _SCALES[preparation.scale].format(variables="Numeric variables")
        return
    if intake.missing_values and preparation.missing == "pairwise":
        yield "Missing values were omitted pair by pair."
    elif intake.missing_values and preparation.missing == "impute":
        yield "Missing values were imputed."
    elif intake.n_estimated:
        yield (
            "In cases with at least half of their values, each missing value was imputed once, by "
            "a draw from a latent class model."
        )
    yield from _logarithms(findings, preparation)
    if intake.centres_rows:
        yield "Ratings were centred on each respondent's own mean."
    yield from _scaling(preparation)
    if reduction := intake.reduction:
        yield reduced_to(reduction)


def _logarithms(findings: Findings, preparation: Preparation) -> Iterator[str]:
    if preparation.logged:
        yield f"Logarithms were taken of {series(worded(findings, preparation.logged), 12)}."


def _scaling(preparation: Preparation) -> Cited:
    has_measures = any(variable.kind != "category" for variable in preparation.variables)
    if has_measures and preparation.metric != "gower":
        subject = "Numeric variables" if preparation.has_categories else "The variables"
        yield _SCALES[preparation.scale].format(variables=subject)
    if preparation.has_categories and preparation.metric not in CODE_METRICS:
        if has_measures:
            yield "Categories were given coordinates as in factor analysis of mixed data."
            yield works.PAGES_2004
        else:
            yield "Categories were given coordinates as in multiple correspondence analysis."
            yield works.GREENACRE_2017
    if any(scaling.weight != 1 for scaling in preparation.scalings):
        yield "The variables were weighted unequally."


def _class_geometry(findings: Findings, solution: Solution) -> Cited:
    """Say what the figures that need distances rest on, since the classes themselves use none."""
    preparation, fit = findings.intake.preparation, solution.fit
    assert preparation
    if fit and fit.classes and math.isfinite(fit.classes.entropy):
        yield f"The relative entropy was {fit.classes.entropy:.2f}."
    yield f"The classes were then examined on {_distances(findings)}."
    if findings.intake.missing_values and preparation.missing in ("impute", "estimate"):
        yield "For those alone, missing values were imputed."
    yield from _scaling(preparation)


def _distances(findings: Findings) -> str:
    metric = findings.intake.metric
    if metric == "minkowski":
        return f"Minkowski distances of order {findings.settings.p:g}"
    spelled = _METRICS.get(metric, metric if metric in _COMMON_NOUNS else metric.capitalize())
    return f"{spelled} distances"


def _clustering(findings: Findings, solution: Solution) -> Cited:
    settings, intake, fit = findings.settings, findings.intake, solution.fit
    usual = f"Clusters were formed by {findings.entry.title} on {_distances(findings)}."
    needs_no_distances = findings.method == "mixture" or has_latent_classes(findings)
    if findings.search and needs_no_distances:
        usual = f"Clusters were formed by {findings.entry.title}."
    describe = getattr(findings.entry.load(), "describe", None)  # the method's own words
    yield describe(settings, fit, findings.tree, usual) if describe else usual
    yield from findings.entry.cites
    if intake.metric == "gower":
        yield works.GOWER_1971
    yield from search_method(findings, solution)
    if fit and fit.n_starts > 1:
        if fit.start_rows:
            yield (
                f"The best of {fit.n_starts} starts, tried on a sample of {fit.start_rows:,} "
                f"cases, was kept; {fit.n_best} reached it."
            )
        else:
            yield f"The best of {fit.n_starts} starts was kept; {fit.n_best} reached it."
    if fit and fit.n_empty:
        yield empty_clusters(solution.k, fit.n_empty)
    if findings.tree and settings.min_size and intake.has_weights:
        yield f"Branches with a weight below {settings.min_size:g} did not count as clusters."
    elif findings.tree and settings.min_size:
        yield f"Branches of fewer than {settings.min_size:g} cases did not count as clusters."
    if count := solution.rows_in_none:
        yield (
            f"Of the {intake.rows_used:,} rows, {count:,} fell in no cluster, and the explained "
            f"variance is that of the other {intake.rows_used - count:,}."
        )


def _judging(findings: Findings, solution: Solution) -> Cited:
    settings, test = findings.settings, findings.assessment.significance
    k, is_chosen = solution.k, solution.k == findings.k
    if is_chosen and settings.merge:
        yield f"Of {findings.unmerged_k} clusters, some were merged into a solution of {k}."
    elif is_chosen and settings.height is not None:
        one = "The tree was cut at the height {height:.15g} into {count} cluster."
        many = "The tree was cut at the height {height:.15g} into {count} clusters."
        yield plural(k, one, many, height=settings.height)
    elif is_chosen and own_reason(findings, solution) and not settings.fixed_k:
        yield from search_k(findings)
    elif is_chosen and findings.is_k_voted:
        voted = findings.assessment.choices.dropna().index
        voters = series(_CRITERIA[name] for name in voted)
        tried = ks_tried(findings)
        yield f"Among {tried} clusters, a vote of criteria ({voters}) chose the solution of {k}."
        yield from sorted(work for name, work in _CRITERIA_WORKS.items() if name in voted)
    elif is_chosen and is_chosen_by_bic(findings):
        one = "BIC chose a single class."
        yield plural(k, one, "BIC chose the solution of {count} classes.")
        yield works.SCHWARZ_1978
    else:
        one = "We report the solution of {count} cluster."
        yield plural(k, one, "We report the solution of {count} clusters.")
    if has_latent_classes(findings):
        yield from _class_geometry(findings, solution)
    yield f"This solution explains {percent(solution.quality.explained)} of the variance."
    if len(solution.gaps.pairs):
        yield (
            "Gaps were sought by counting cases across each border, along the two clusters' linear "
            "discriminant and along the links between nearest neighbours."
        )
        yield works.FISHER_1936
        one, many = "This showed no separated groups.", "This showed {count} separated groups."
        yield plural(max(solution.gaps.n_groups, 1), one, many)
    if test:
        null = f"{test.draws} tables with independently shuffled columns"
        if test.null == "normal":
            null = f"{test.draws} normal samples with the data's covariance"
        p = overall_p(test)
        if len(test.table) > 1:
            p = f"{p}, corrected for the search over k"
        yield (
            f"The share of the variance that {testing_method(test)} leaves within clusters was "
            f"tested against {null} ({p})."
        )
        if test.null == "normal":
            yield works.LIU_2008
        if test.n_rows < (findings.intake.n_cases or findings.intake.rows_used):
            yield f"The test used {test.n_rows:,} of the cases."
    if solution.stability.notna().any():
        ends = sorted({f"{end:.2f}" for end in solution.stability.agg(["min", "max"])})
        yield (
            "The clusters' mean Jaccard overlap with those that "
            f"{findings.resampled_by.title} found in resamples was {' to '.join(ends)}."
        )
        yield works.HENNIG_2007

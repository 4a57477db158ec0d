"""The summary: a line for all samples, and one for each attribute. This chooses what to say, and the template how."""

from operator import itemgetter
from typing import Any, NamedTuple

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.summary.findings import (
    LARGE,
    WORTH_TELLING,
    Contrast,
    Finding,
    counterparts,
    findings_of,
    has_class_mix,
    informative_rows,
    is_off_ideal,
    may_be_a_harm,
    observed_gap,
    open_contrasts,
    possible_gap,
    prevalence_behind,
    rank,
    uninformative_statistics,
    unsigned_error,
    widest_possible,
)
from torchfair._stats.results import Row
from torchfair._stats.statistic import FALSE_ALARMS, MISSES

FINDING, NOT_SETTLED, NO_LARGE_GAP, NOT_TESTED = STATUSES = "finding", "not settled", "no large gap", "not tested"

_MOST_CLAIMS = 3  # in a line, beside the other side of a shift
_ROUNDING = 1e-4  # of a statistic's scale
_LONGEST_ALIGNED = 16


class Line(NamedTuple):
    attribute: str
    status: str
    text: str


class Summary(NamedTuple):
    overall: str
    lines: list[Line]  # the largest finding first

    def __str__(self) -> str:
        names = [f"{text.printable(line.attribute)}:" for line in self.lines]
        width = max((len(name) for name in names if len(name) <= _LONGEST_ALIGNED), default=0)
        lines = [f"{name:{width}} {line.text}" for name, line in zip(names, self.lines, strict=True)]
        return "\n".join([self.overall, *lines])


class Claim(NamedTuple):
    """What is said of one group in one statistic."""

    finding: Finding  # in all classes together where that is established, and otherwise in one
    largest: Finding | None  # the largest in a single class, behind a finding in all together

    @property
    def leading(self) -> Finding:
        return min(filter(None, self), key=rank)


def summary(report: Aggregates) -> Summary:
    if not report.attributes:
        return Summary(_say("no_figures", report), [])
    ranked = sorted((_line(report, attribute) for attribute in report.attributes), key=lambda each: each[0])
    return Summary(_say("overall", report), [line for _, line in ranked])


def sentence(report: Aggregates, finding: Finding) -> str:
    """One finding, with its counts, its interval and its test."""
    return _say("in_full", report, finding)


def reading(report: Aggregates) -> list[str]:
    """How the input was read, and how predictions became decisions."""
    notes = [message.text for message in report.messages if message.code == "reading"]
    metadata = report.data["metadata"]
    sentences = [text.of_input("masks", metadata), *map(text.printable, notes), text.of_input("units", report)]
    sentences += [text.of_input("decisions", metadata), text.of_input("favourable_class", report)]
    return list(filter(None, sentences))


def _line(report: Aggregates, attribute: str) -> tuple[tuple[float, ...], Line]:
    """With its rank."""

    def line(status: str, order: tuple[float, ...], macro: str, *facts: Any) -> tuple[tuple[float, ...], Line]:
        sentences = [_say(macro, report, *facts)]
        if has_class_mix(report, attribute):
            sentences.append(_say("class_mix"))
        return (STATUSES.index(status), *order), Line(attribute, status, " ".join(sentences))

    if report.intervals("primary") is None:
        return line(NOT_TESTED, (), "not_saved", _furthest_apart(report, attribute))
    if len(report.rows(attribute)) < 2:
        return line(NOT_TESTED, (), "not_tested", [], [])
    untested = [row for row in informative_rows(report, attribute) if row["p_value"] is None]
    uninformative = [name for name in report.primary if name in uninformative_statistics(report, attribute)]
    is_complete = not untested and not uninformative
    still_open = open_contrasts(report, attribute)
    found, too_small = findings_of(report, attribute), report.too_small(attribute)
    if not found and not still_open:
        return line(NOT_TESTED, (), "not_tested", untested, uninformative)
    widest = widest_possible(report, attribute, [*found, *still_open])
    is_wide = possible_gap(report, widest) >= 1
    is_small = is_complete and not is_wide
    if found:
        claims = _claims(report, found)
        prevalences = next(filter(None, (prevalence_behind(report, claim.finding) for claim in claims)), None)
        facts = _also_worse(report, found, claims), _unsettled(report, found, claims, still_open), prevalences
        return line(FINDING, rank(found[0]), "found", claims, *facts, is_small, too_small)
    if is_small:
        return line(NO_LARGE_GAP, (-possible_gap(report, widest),), "no_large_gap", widest, too_small)
    lowest = _lowest(report, still_open)
    order = -max((observed_gap(report, each) for each in lowest), default=0)
    return line(NOT_SETTLED, (order,), "not_settled", lowest, widest if is_wide else None, untested, uninformative)


def _furthest_apart(report: Aggregates, attribute: str) -> tuple[str, Row, Row] | None:
    """The first primary statistic in which groups differ, with its lowest and its highest group."""
    for name in report.primary:
        rows = sorted((row for row in report.rows(attribute) if row[name] is not None), key=itemgetter(name))
        if rows and rows[0][name] != rows[-1][name]:
            return name, rows[0], rows[-1]
    return None


def _claims(report: Aggregates, found: list[Finding]) -> list[Claim]:
    """The largest findings and the opposite errors that come with their shifts, group by group."""
    by_subject: dict[tuple[str, str, bool], list[Finding]] = {}
    for finding in found:
        by_subject.setdefault((finding.statistic, finding.group, finding.difference > 0), []).append(finding)
    candidates = list(map(_claim, by_subject.values()))
    if report.classes:  # a statistic of all classes at once, such as top-1 accuracy, sums up the others
        candidates.sort(key=lambda each: not each.finding.is_worse or report.glossary[each.finding.statistic].per_class)

    chosen: list[Claim] = []
    told = 0
    for claim in candidates:
        if told == _MOST_CLAIMS or not _adds_to(report, claim, chosen):
            continue
        chosen.append(claim)
        told += 1
        for opposite in counterparts(report, claim.finding, found)[:1]:
            partner = next((each for each in candidates if each.finding == opposite), Claim(opposite, None))
            chosen += [partner] * (partner not in chosen)
    groups = [claim.finding.group for claim in chosen]
    return sorted(chosen, key=lambda claim: groups.index(claim.finding.group))


def _claim(of_one_subject: list[Finding]) -> Claim:
    together = next((each for each in of_one_subject if each.class_name is None), None)
    single = next((each for each in of_one_subject if each.class_name is not None), None)
    if together is None:
        return Claim(of_one_subject[0], None)
    return Claim(together, single)


def _adds_to(report: Aggregates, claim: Claim, chosen: list[Claim]) -> bool:
    if chosen and not claim.leading.is_worse:
        return False
    own = claim.finding
    for each, _ in chosen:
        if each.statistic == own.statistic and (each.group == own.group or each.class_name == own.class_name):
            return False
    return not _is_dwarfed(report, claim.leading, chosen)


def _is_dwarfed(report: Aggregates, finding: Finding, claims: list[Claim]) -> bool:
    """Relative sizes run large, so they hide no difference in points, and miscalibration and bias hide no error."""

    def kind(each: Finding) -> tuple[bool, bool]:
        entry = report.glossary[each.statistic]
        return entry.is_share, entry.ideal is None

    sizes = [claim.leading.size for claim in claims if kind(claim.finding) >= kind(finding)]
    return finding.size < min(LARGE, WORTH_TELLING * max(sizes, default=0))


def _also_worse(report: Aggregates, found: list[Finding], claims: list[Claim]) -> list[str]:
    """The groups that the claims have no room for."""
    named = {claim.finding.group for claim in claims}
    worse = [each for each in found if each.is_worse and not may_be_a_harm(report, each.statistic)]
    groups = [each.group for each in worse if not _is_dwarfed(report, each, claims)]
    return [group for group in dict.fromkeys(groups) if group not in named]


def _unsettled(
    report: Aggregates, found: list[Finding], claims: list[Claim], still_open: list[Contrast]
) -> list[Contrast]:
    """What the findings must not hide: a group that looks far worse, or the other side of a shift."""
    lowest = _lowest(report, still_open)
    worse = [each for each in found if each.is_worse]
    if lowest and (lowest[0].group, lowest[0].statistic) not in {(each.group, each.statistic) for each in worse}:
        largest = max((observed_gap(report, each) for each in worse), default=0)
        if observed_gap(report, lowest[0]) >= 2 * largest:
            return lowest
    for finding, _ in claims:
        is_of_errors = report.glossary[finding.statistic].rate_of in (MISSES, FALSE_ALARMS)
        if is_of_errors and not counterparts(report, finding, found):
            opposite = counterparts(report, finding, still_open)
            if finding.reference is None:  # among many groups, some go the other way by chance
                least = WORTH_TELLING * observed_gap(report, finding)
                opposite = [each for each in opposite if observed_gap(report, each) >= least]
            return _lowest(report, opposite)
    return []


def _lowest(report: Aggregates, still_open: list[Contrast]) -> list[Contrast]:
    """The group that looks worst where a large gap is possible: in that statistic, and in one more of that class."""

    def order(contrast: Contrast) -> tuple[bool, float]:
        return report.glossary[contrast.statistic].is_share, observed_gap(report, contrast)

    worse = [each for each in still_open if each.is_worse]
    wide = [each for each in worse if possible_gap(report, each) >= 1]
    if not wide:
        return []
    first = max(wide, key=order)
    entry = report.glossary[first.statistic]
    if entry.higher_is_better is not None:
        alike = [each for each in worse if (each.statistic, each.class_name) == (first.statistic, first.class_name)]
        first = min(alike, key=lambda each: entry.merit(each.value))
    with_unit = [
        each
        for each in wide
        if (each.group, each.class_name) == (first.group, first.class_name)
        and each.statistic != first.statistic
        and report.glossary[each.statistic].unit
    ]
    return [first, *with_unit[:1]]


def overall_statistics(report: Aggregates) -> list[str]:
    return [name for name in report.primary if report.data["overall"][name] is not None]


def overall_value(report: Aggregates, statistic: str) -> float:
    """0 in place of a rounding error, such as the bias of a least-squares fit."""
    value = report.data["overall"][statistic]
    scale = max((abs(row[statistic] or 0) for row in report.data["by_group"]), default=0)
    if report.glossary[statistic].ideal == 0:
        scale = unsigned_error(report)
    if abs(value) < _ROUNDING * scale and not report.glossary[statistic].is_share:
        return 0.0
    return value


def by_prevalence(report: Aggregates, claims: list[Claim]) -> list[str]:
    """The statistics that move with prevalence, where no other shows that the group is worse off."""
    follows = [claim.finding for claim in claims if report.glossary[claim.finding.statistic].follows_prevalence]
    confirmed = {claim.finding.group for claim in claims if claim.finding not in follows}
    return list(dict.fromkeys(each.statistic for each in follows if report.has_cases and each.group not in confirmed))


def is_about_cases(report: Aggregates) -> bool:
    """Whether "cases missed" and "false alarms" describe the errors. They do not once the negative class is counted."""
    return report.options.get("favorable_outcome") != 0


def is_error_rate(report: Aggregates, finding: Finding, kind: str) -> bool:
    return finding.is_worse and is_about_cases(report) and report.glossary[finding.statistic].rate_of == kind


def directions_differ(report: Aggregates, contrasts: list[Contrast]) -> bool:
    return len({report.glossary[each.statistic].higher_is_better for each in contrasts}) > 1


_say = text.Sentences(
    "summary.j2",
    overall_statistics,
    overall_value,
    by_prevalence,
    is_about_cases,
    is_error_rate,
    is_off_ideal,
    directions_differ,
)

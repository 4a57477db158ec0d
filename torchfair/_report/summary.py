"""The summary: a line for all samples, and one for each attribute. This chooses what to say, and the template how."""

from operator import itemgetter
from typing import Any, NamedTuple

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import Row
from torchfair._report.findings import (
    LARGE,
    Contrast,
    Finding,
    findings_of,
    informative_rows,
    observed_gap,
    open_contrasts,
    other_side,
    possible_gap,
    prevalence_behind,
    rank,
    uninformative_statistics,
)

FINDING, NOT_SETTLED, NO_LARGE_GAP, NOT_TESTED = STATUSES = "finding", "not settled", "no large gap", "not tested"

_MOST_CLAIMS = 3  # in a line, beside the other side of a shift
_WORTH_TELLING = 1 / 3  # of the size of the largest finding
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
        return (STATUSES.index(status), *order), Line(attribute, status, _say(macro, report, *facts))

    if report.table("primary") is None:
        return line(NOT_TESTED, (), "not_saved", _furthest_apart(report, attribute))
    untested = [row for row in informative_rows(report, attribute) if row["p_value"] is None]
    uninformative = [name for name in report.primary if name in uninformative_statistics(report, attribute)]
    is_complete = not untested and not uninformative
    still_open = open_contrasts(report, attribute)
    lowest = _lowest(report, still_open)
    if found := findings_of(report, attribute):
        claims = _claims(report, found)
        prevalence = next(filter(None, (_prevalence(report, claim.finding) for claim in claims)), None)
        is_small = is_complete and max(possible_gap(report, each) for each in (*found, *still_open)) < 1
        overshadowing = _if_overshadowing(report, lowest, found)
        return line(FINDING, rank(found[0]), "found", claims, prevalence, overshadowing, is_small)

    if not still_open:
        return line(NOT_TESTED, (), "not_tested", untested, uninformative)
    widest = max(still_open, key=lambda each: possible_gap(report, each))
    is_wide = possible_gap(report, widest) >= 1
    if is_complete and not is_wide:
        return line(NO_LARGE_GAP, (-possible_gap(report, widest),), "no_large_gap", widest, report.too_small(attribute))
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
    """The largest findings, each followed by the other side of its shift."""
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
        if opposite := other_side(report, claim.finding, found):
            partner = next((each for each in candidates if each.finding == opposite), Claim(opposite, None))
            chosen += [partner] * (partner not in chosen)
    return chosen


def _claim(of_one_subject: list[Finding]) -> Claim:
    together = next((each for each in of_one_subject if each.class_name is None), None)
    single = next((each for each in of_one_subject if each.class_name is not None), None)
    if together is None:
        return Claim(of_one_subject[0], None)
    return Claim(together, single)


def _adds_to(report: Aggregates, claim: Claim, chosen: list[Claim]) -> bool:
    """Whether it is new, and not small beside the others. Miscalibration and bias run large, so they hide nothing."""

    def has_ideal(each: Claim) -> bool:
        return report.glossary[each.finding.statistic].ideal is not None

    own = claim.leading
    if chosen and not own.is_worse:
        return False
    for each in chosen:
        is_of_the_same = each.finding.group == own.group or each.leading.class_name == own.class_name
        if each.finding.statistic == own.statistic and is_of_the_same:
            return False
        is_comparable = has_ideal(claim) or not has_ideal(each)
        if is_comparable and own.size < min(LARGE, _WORTH_TELLING * each.leading.size):
            return False
    return True


def _prevalence(report: Aggregates, finding: Finding) -> tuple[Finding, float, float] | None:
    if shares := prevalence_behind(report, finding):
        return finding, *shares
    return None


def _lowest(report: Aggregates, still_open: list[Contrast]) -> list[Contrast]:
    """The group that looks worst where a large gap is possible: in that statistic, and in one more of that class."""

    def order(contrast: Contrast) -> tuple[bool, float]:
        return report.glossary[contrast.statistic].is_share, observed_gap(report, contrast)

    wide = [each for each in still_open if each.is_worse and possible_gap(report, each) >= 1]
    if not wide:
        return []
    first = max(wide, key=order)
    entry = report.glossary[first.statistic]
    if entry.higher_is_better is not None:
        alike = [each for each in wide if (each.statistic, each.class_name) == (first.statistic, first.class_name)]
        first = min(alike, key=lambda each: each.value if entry.higher_is_better else -each.value)
    with_unit = [
        each
        for each in wide
        if (each.group, each.class_name) == (first.group, first.class_name)
        and each.statistic != first.statistic
        and report.glossary[each.statistic].unit
    ]
    return [first, *with_unit[:1]]


def _if_overshadowing(report: Aggregates, lowest: list[Contrast], found: list[Finding]) -> list[Contrast]:
    """A small, sure finding must not hide another group that looks far worse."""
    if not lowest or lowest[0].group in {each.group for each in found if each.is_worse}:
        return []
    if observed_gap(report, lowest[0]) < 2 * max(1, *(observed_gap(report, each) for each in found)):
        return []
    return lowest


def overall_statistics(report: Aggregates) -> list[str]:
    return [name for name in report.primary if report.data["overall"][name] is not None]


def by_prevalence(report: Aggregates, claims: list[Claim]) -> list[str]:
    """The statistics that move with prevalence, where no other shows that the group is worse off."""
    follows = [claim.finding for claim in claims if report.glossary[claim.finding.statistic].follows_prevalence]
    confirmed = {claim.finding.group for claim in claims if claim.finding not in follows}
    return list(dict.fromkeys(each.statistic for each in follows if report.has_cases and each.group not in confirmed))


def is_about_cases(report: Aggregates) -> bool:
    """Whether "cases missed" and "false alarms" describe the errors. They do not once the negative class is counted."""
    return report.options.get("favorable_outcome") != 0


def is_error_rate(report: Aggregates, finding: Finding, kind: str) -> bool:
    return finding.is_worse and is_about_cases(report) and report.glossary[finding.statistic].measures == kind


def is_off_ideal(report: Aggregates, finding: Finding) -> bool:
    """Whether the group's own interval shows that, as two groups can differ and each be near enough."""
    ideal = report.glossary[finding.statistic].ideal
    own = report.find("groups", finding.statistic, (finding.attribute, finding.class_name), finding.group)
    if not finding.is_worse or own is None or own["low"] is None:
        return False
    return not own["low"] <= ideal <= own["high"]


_say = text.Sentences("summary.j2", overall_statistics, by_prevalence, is_about_cases, is_error_rate, is_off_ideal)

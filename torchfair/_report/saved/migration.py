"""The JSON of torchfair 0.1 and 0.2, in today's form. Nothing is added that they did not save, or could not know."""

from dataclasses import replace

from torchfair._errors import Message
from torchfair._report import glossary
from torchfair._report.glossary import Entry
from torchfair._stats.results import Row
from torchfair._tasks.catalog import COUNTS, DEFINITIONS, STATISTICS
from torchfair._tasks.classification.readings import NOTES

_RENAMED_TABLES = {"family": "primary", "classes": "class_metrics"}
_CLASSIFIER_PRIMARY = ("tpr", "tnr", "auc", "observed_expected")
_CLASSIFIER_MAIN = ("auc", "tpr", "tnr", "precision", "npv")
_CLASSIFIER_MINOR = ("accuracy", "bce", "ece", "fpr", "selection_rate", "f1", "observed_expected")


def from_version_1(old: Row, tables: dict[str, Row]) -> tuple[Row, dict[str, Row]]:
    entries = _glossary(old)
    primary = _primary(old, entries)
    has_a_threshold_for_each_class = isinstance(old["metadata"].get("threshold"), list)
    design: Row = {"has_whole": not has_a_threshold_for_each_class, "subjects": None, "weighted": _is_weighted(old)}
    design |= {"unscored": [], "conventions": [], "primary_is_chosen": False} | old.get("design", {})
    first_note = design.pop("first_note", len(old["warnings"]))
    values: Row = old | {
        "schema_version": 2,
        "primary": primary,
        "glossary": {name: vars(entry) for name, entry in entries.items()},
        "design": design,
        "metadata": _threshold_rule(old) | old["metadata"],
        "class_overall": old.get("class_overall", []),
        "findings": [_metric(row, entries, old["metadata"]["options"]) for row in old["findings"]],
        "messages": [message._asdict() for message in _messages(old, first_note)],
    }
    return values, _tables(tables, values["findings"])


def _glossary(old: Row) -> dict[str, Entry]:
    """0.1 saved none. There a user's own statistic, which may have a built-in one's name, had that as its title."""
    saved = old.get("glossary", {})
    titles = {ends["statistic"]: ends["title"] for metric in old["findings"] for ends in metric["extremes"]}
    entries = {}
    for name in old["statistics"][1:]:
        known = (STATISTICS | COUNTS).get(name)
        if known is not None and name in saved and saved[name]["description"] == Entry.description:
            known = None
        if known is not None and (old["task"] == "scores" or titles.get(name) == name != known.title):
            known = None
        if known is None:
            own = saved.get(name, {"title": titles.get(name, name)})
            kept = {key: value for key, value in own.items() if key not in ("best_at_zero", "reads_labels")}
            entries[name] = Entry(**kept, ideal=0.0 if own.get("best_at_zero") else None)
        else:
            entries[name] = glossary.entry(known, old["metadata"], name in COUNTS)
    main = [name for name, entry in entries.items() if not entry.is_count]
    if {*_CLASSIFIER_MAIN} <= {*main}:
        main = [name for name in main if name not in _CLASSIFIER_MINOR]
    main = [name for name in main if name not in _without_meaning(old)] or main
    return {name: replace(entry, is_main=name in main) for name, entry in entries.items()}


def _without_meaning(old: Row) -> list[str]:
    """These releases gave decisions an AUC, and scores of any kind a ratio of observed to expected."""
    if old["metadata"].get("score_type") == "decision":
        return ["auc", "observed_expected"]
    return [name for name in ("observed_expected",) if old["overall"].get(name) is None]


def _primary(old: Row, entries: dict[str, Entry]) -> list[str]:
    held = [name for name, entry in entries.items() if not entry.is_count and name not in _without_meaning(old)]
    if old["task"] == "regression":
        return [name for name in held if name != "rmse"] or held
    if old["task"] != "classification":
        return held
    options = old["metadata"]["options"]
    usual = [*_CLASSIFIER_PRIMARY, *(name for name in held if name not in STATISTICS)]
    if "tnr" not in held:
        usual.insert(1, "fpr")
    if "privileged" in options or options.get("favorable_outcome") == 0:
        usual.append("selection_rate")
    return [name for name in usual if name in held] or held


def _threshold_rule(old: Row) -> Row:
    """0.1 did not save it, and had only one."""
    options = old["metadata"]["options"]
    if "tp" in old["overall"] and options.get("threshold", options.get("threshold_logit", "best_f1")) == "best_f1":
        return {"threshold_rule": "best_f1"}
    return {}


def _is_weighted(old: Row) -> bool:
    counts = [old["overall"].get(name) for name in glossary.CONFUSION]
    return any(isinstance(count, float) for count in counts)


def _metric(old: Row, entries: dict[str, Entry], options: Row) -> Row:
    definition = DEFINITIONS.get(old["metric"])
    row = {"description": None, "statistics": [ends["statistic"] for ends in old["extremes"]], "comparison": None}
    if definition is not None and definition.title == old["title"]:
        row = glossary.of_metric(definition, old["signed"], options)
    row |= {key: value for key, value in old.items() if key != "is_brief"} | {"splits_by_privilege": old["signed"]}
    return row | glossary.behind(old["extremes"], entries)


def _messages(old: Row, first_note: int) -> list[Message]:
    messages = []
    if how := NOTES.get(old["metadata"].get("score_type")):
        messages.append(Message("note", "reading", how))
    for position, text in enumerate(old["warnings"]):
        if text in old["caveats"]:
            messages.append(Message("warning", "misleading", text))
        elif position >= first_note:
            messages.append(Message("note", "left_out", text))
        else:
            messages.append(Message("note", "other", text))
    return messages


def _tables(old: dict[str, Row], metrics: list[Row]) -> dict[str, Row]:
    """The findings keep their p-values, which were adjusted for every statistic and so err on the safe side."""
    tables = {_RENAMED_TABLES.get(name, name): table for name, table in old.items()}
    further = tables.pop("further", None)
    if groups := tables.get("groups"):
        rows = [{"class": None} | row for row in groups["rows"]]
        if further and further["confidence"] == groups["confidence"]:
            rows += further["rows"]
        tables["groups"] = groups | {"rows": [row for row in rows if row["attribute"] is not None]}
        tables["overall"] = groups | {"rows": [row for row in rows if row["attribute"] is None]}
    if of_metrics := tables.get("metrics"):
        facts = {(row["attribute"], row["metric"]): row for row in metrics}
        rows = [
            row | {name: facts[row["attribute"], row["metric"]][name] for name in ("size", "uninformative")}
            for row in of_metrics["rows"]
        ]
        tables["metrics"] = of_metrics | {"rows": rows}
    if checks := tables.get("class_checks"):
        own = [{key: value for key, value in row.items() if key != "joint"} for row in checks["rows"]]
        joint = [row | both["joint"] for row, both in zip(own, checks["rows"], strict=True)]
        tables |= {"class_checks": checks | {"rows": own}, "joint_checks": checks | {"rows": joint}}
    return tables

import pickle
from collections import namedtuple
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

from torchfair import AttributeTable, evaluate
from torchfair.functional import statistical_parity_difference

PATIENTS = {"patient_id": [7, 8, 9], "sex": ["F", "M", None], "age": [31.5, None, 64.0], "smoker": [True, False, None]}
EXPECTED = {"sex": [None, "F", "F"], "age": [64, 31.5, 31.5], "smoker": [None, True, True]}
RECORDS = {row["patient_id"]: row for row in pl.DataFrame(PATIENTS).to_dicts()}


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame(PATIENTS, index=[2, 0, 1]),
        pd.DataFrame(PATIENTS).convert_dtypes(),
        pd.DataFrame(PATIENTS).astype("category"),
        pd.DataFrame(PATIENTS).astype({"patient_id": str}),
        pd.DataFrame(PATIENTS).astype({"patient_id": float}),
        pd.DataFrame(PATIENTS).set_index("patient_id"),
        pl.DataFrame(PATIENTS),
        pl.DataFrame(PATIENTS).cast({"sex": pl.Categorical, "age": pl.Float32, "patient_id": pl.UInt32}),
        RECORDS.get,
    ],
)
def test_sources_survive_pickling(source):
    table = pickle.loads(pickle.dumps(AttributeTable(source, id_column="patient_id")))
    assert table[[9, 7, 7]] == EXPECTED
    assert table[[7]]["smoker"][0] is True
    assert table[[]] == {"sex": [], "age": [], "smoker": []}


@pytest.mark.parametrize(
    "ids",
    [
        torch.tensor([9, 7, 7]),
        torch.tensor([[9.0], [7.0], [7.0]]),
        list(torch.tensor([9, 7, 7])),
        np.array([9, 7, 7], dtype=np.uint16),
        np.array(["9", "7", "7"]),
        ("9", " 7 ", b"7"),
        [9.0, "7", np.int32(7)],
        pd.Series([9, 7, 7], index=[5, 1, 3], dtype="Int64"),
        pl.Series(["9", "7", "7"]),
    ],
)
def test_ids_in_any_form(ids):
    assert AttributeTable(pd.DataFrame(PATIENTS))[ids] == EXPECTED


@pytest.mark.parametrize("lone", [8, "8", torch.tensor(8), np.int64(8)])
def test_a_lone_id_is_a_batch_of_one(lone):
    assert AttributeTable(pd.DataFrame(PATIENTS), columns="sex")[lone] == {"sex": ["M"]}


def test_the_result_is_paired_by_position():
    table = AttributeTable(pd.DataFrame(PATIENTS))
    batch = pd.DataFrame({"id": [8, 7, 7, 9], "pred": [1, 1, 0, 1], "label": [1, 0, 0, 1]}, index=[3, 2, 1, 0])
    assert statistical_parity_difference(batch.pred, groups=table[batch.id]["sex"]) == 0.5
    sizes = evaluate(batch.pred, batch.label, table[batch.id], bins={"age": [40]}).by_group["n"]
    assert (sizes["sex", "F"], sizes["smoker", "True"], sizes["age", ">=40"]) == (2, 2, 1)


def test_leading_zeros_and_case_tell_ids_apart():
    table = AttributeTable(pd.DataFrame({"id": ["007", "7", "012", "ab"], "site": list("wxyz")}), "id")
    assert table[["007", 7]] == {"site": ["w", "x"]}
    for unknown, similar in ((12, "012"), ("AB", "ab")):
        with pytest.raises(KeyError, match=f"no id {unknown!r}. It has '{similar}'"):
            table[[unknown]]


def test_large_ids_stay_exact():
    large = 2**60
    table = AttributeTable(pd.DataFrame({"id": [large, large + 1], "sex": ["F", "M"]}), "id")
    assert table[torch.tensor([large + 1, large])] == {"sex": ["M", "F"]}
    for rounded in (torch.tensor([2.0**24]), torch.tensor([257], dtype=torch.bfloat16), [float(large)]):
        with pytest.raises(TypeError, match="rounds ids"):
            table[rounded]


@pytest.mark.parametrize("source", [pd.DataFrame(PATIENTS), RECORDS.get, RECORDS.__getitem__])
def test_an_unknown_id_is_named(source):
    with pytest.raises(KeyError, match="no id 99"):
        AttributeTable(source)[torch.tensor([7, 99])]
    with pytest.raises(ValueError, match="no id None"):
        AttributeTable(source)[[7, None]]


def test_repeated_ids():
    visits = pd.DataFrame(
        {"patient_id": [7, 7, 7, None, None], "sex": [None, "F", "f ", "F", "M"], "age": [30, 30, 31, 1, 2]}
    )
    assert AttributeTable(visits, columns=["sex"])[[7]] == {"sex": ["F"]}
    with pytest.raises(ValueError, match=r"patient_id 7 conflict: 'age' is both 30 and 31.*columns="):
        AttributeTable(visits)


def test_float32_values_are_what_they_print_as():
    frame = pd.DataFrame({"patient_id": [1], "dose": np.float32([0.1])})
    assert AttributeTable(frame)[[1]] == {"dose": [0.1]}


class Sex(Enum):
    FEMALE = "F"


@dataclass
class Patient:
    patient_id: int
    sex: Sex


@pytest.mark.parametrize(
    "record", [Patient(7, Sex.FEMALE), namedtuple("Row", "sex")("F"), pd.Series({"sex": "F"}), {"sex": "F"}]
)
def test_a_function_is_asked_once_for_each_id(record):
    asked = []
    table = AttributeTable(lambda key: asked.append(key) or record)
    assert table[torch.tensor([7, 7])] == {"sex": ["F", "F"]}
    table[[7, "007"]]
    assert asked == [7, "007"] and type(asked[0]) is int


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        (pd.DataFrame(PATIENTS), {"id_column": "id"}, ValueError, "no column 'id'.*'patient_id'"),
        (pl.DataFrame(PATIENTS), {"columns": ["gender"]}, ValueError, "names 'gender'.*'sex'"),
        (pd.DataFrame(PATIENTS), {"columns": []}, ValueError, "columns is empty"),
        (pd.DataFrame(PATIENTS)[["patient_id"]], {}, ValueError, "no column but"),
        (pd.DataFrame(PATIENTS)[["patient_id", "sex", "sex"]], {}, ValueError, "several columns called 'sex'"),
        (RECORDS, {}, TypeError, r"records\.get"),
        (RECORDS.get, {"columns": ["gender"]}, ValueError, "id 7 has no 'gender'"),
        (lambda key: "F", {}, TypeError, "lists no attributes"),
        (lambda key: {"visits": [1, 2]}, {}, TypeError, "'visits' cannot be an attribute.*columns="),
    ],
)
def test_mistakes_name_their_fix(source, options, error, message):
    with pytest.raises(error, match=message):
        AttributeTable(source, **options)[[7]]

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from torchfair import FairnessWarning, find_proxies

ADULT = Path(__file__).parents[3] / "shared" / "data" / "adult.csv.gz"
pytestmark = pytest.mark.filterwarnings("error::torchfair.FairnessWarning")


def cramers_v(first, second):
    """Bergsma (2013), from SciPy's chi-squared."""
    table = pd.crosstab(first, second).to_numpy()
    n, (r, k) = table.sum(), table.shape
    phi2 = max(0, stats.chi2_contingency(table, correction=False).statistic / n - (r - 1) * (k - 1) / (n - 1))
    return np.sqrt(phi2 / (min(r - (r - 1) ** 2 / (n - 1), k - (k - 1) ** 2 / (n - 1)) - 1))


def correlation_ratio(categories, numbers):
    groups = [group for _, group in numbers.groupby(categories)]
    between = stats.f_oneway(*groups).statistic * (len(groups) - 1)
    return np.sqrt(between / (between + sum(map(len, groups)) - len(groups)))


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    race, age = random.integers(0, 3, 600), random.normal(50, 12, 600)
    return pd.DataFrame(
        {
            "race": np.array(["a", "b", "c"])[race],
            "age": age,
            "district": np.array(list("wxyz"))[race + random.integers(0, 2, 600)],
            "income": 2.0 * (race == 1) + random.normal(size=600),
            "insured": (race == 0) ^ (random.random(600) < 0.1),
            "fitness": random.normal(size=600) * 9 - age,
        }
    )


def expected_for_race(people):
    return {
        "district": cramers_v(people.race, people.district),
        "income": correlation_ratio(people.race, people.income),
        "insured": cramers_v(people.race, people.insured),
    }


@pytest.mark.skipif(not ADULT.is_file(), reason="the shared Adult data is not here")
@pytest.mark.filterwarnings("ignore:Read as numbers")
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_published_adult_figures(read):
    published = {
        "gender": {"relationship": 0.6465, "marital-status": 0.4593, "occupation": 0.4239},
        "marital-status": {"relationship": 0.4881, "gender": 0.4593, "income": 0.4482},
        "race": {"native-country": 0.4006},
    }
    found, adult = find_proxies(read(ADULT), list(published)), pd.read_csv(ADULT)
    # The published table compares categories only.
    assert found["marital-status"].pop("age") == pytest.approx(correlation_ratio(adult["marital-status"], adult.age))
    for attribute, figures in published.items():
        assert list(found[attribute]) == list(figures)
        assert found[attribute] == pytest.approx(figures, abs=5e-5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype({"race": "category", "district": "category"}),
        lambda frame: frame.assign(race=frame.race.map({"a": 0, "b": 1, "c": 2})),
        lambda frame: frame.assign(district=frame.district.map(ord).astype("category")),
        lambda frame: frame.assign(district=frame.district.map(ord).astype(str)),
        lambda frame: frame.assign(race=frame.race.mask(frame.age > 50, " " + frame.race.str.upper())),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pl.DataFrame(frame.to_dict("list")).cast({"race": pl.Enum(list("abcd"))}),
    ],
)
def test_each_kind_of_pair_agrees_with_scipy(people, convert):
    found = find_proxies(convert(people), ["race", "age"])
    assert found["race"] == pytest.approx(expected_for_race(people))
    assert list(found["race"].values()) == sorted(found["race"].values(), reverse=True)
    assert found["age"] == pytest.approx({"fitness": -stats.pearsonr(people.age, people.fitness).statistic})


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, " ", "?"])
@pytest.mark.parametrize("column", ["race", "district", "income", "insured"])
def test_a_missing_value_leaves_out_its_row_for_that_pair_only(people, blank, column):
    frame = people.astype({column: object})
    frame.loc[:99, column] = blank
    rest = expected_for_race(people[100:])
    expected = rest if column == "race" else expected_for_race(people) | {column: rest[column]}
    assert find_proxies(frame, "race", missing=["?"])["race"] == pytest.approx(expected)


def test_missing_codes(people):
    expected = pytest.approx(expected_for_race(people[100:]))
    for code, missing in ((-1, -1), (9, 9)):
        codes = people.race.map({"a": 0, "b": 1, "c": 2}).mask(people.index < 100, code)
        assert find_proxies(people.assign(race=codes), "race", missing=missing)["race"] == expected
    nulls = pl.DataFrame(people.to_dict("list")).with_columns(pl.when(pl.int_range(600) >= 100).then(pl.all()))
    assert find_proxies(nulls, "race")["race"] == expected


def test_ids_constants_and_chance_are_not_proxies(people):
    frame = people[["race", "age"]].assign(
        name=[f"p{row}" for row in range(600)],
        nearly_unique=[f"p{row % 500}" for row in range(600)],
        street=[f"s{row % 200}" for row in range(600)],
        row=np.arange(600),
        constant=0.1,
        country="x",
        nothing=None,
    )
    assert find_proxies(frame, ["race", "age"]) == {"race": {}, "age": {}}
    assert find_proxies(frame.assign(street=(frame.age * 3).round().astype(str) + " st"), "age")["age"]["street"] > 0.99


def test_a_date_of_birth_gives_age_away(people):
    born = (pd.Timestamp("2020-01-01") - pd.to_timedelta(people.age * 365.25, "D")).mask(people.index < 5)
    for dates in (born, born.dt.tz_localize("UTC"), born.dt.date, born.dt.strftime("%Y-%m-%d")):
        assert find_proxies(people[["age"]].assign(born=dates), "age")["age"] == pytest.approx({"born": 1})


def test_codes_that_hide_a_proxy_are_pointed_out(people):
    frame = people[["race"]].assign(postcode=people.race.map({"a": [1, 6], "b": [2, 5], "c": [3, 4]}))
    frame["postcode"] = [pair[row % 2] for row, pair in enumerate(frame.postcode)]
    with pytest.warns(FairnessWarning, match=r"categorical=\['postcode'\]"):
        assert find_proxies(frame, "race") == {"race": {}}
    found = find_proxies(frame, "race", categorical=["postcode"])
    assert found["race"] == pytest.approx({"postcode": cramers_v(frame.race, frame.postcode)})


def test_an_attribute_that_cannot_be_judged_is_no_all_clear(people):
    for frame in (people.assign(race="a"), people.assign(race=None), people[:0]):
        with pytest.warns(FairnessWarning, match="No proxy of 'race' can be found"):
            assert find_proxies(frame, "race") == {"race": {}}


def test_mistakes_name_their_fix(people):
    with pytest.raises(ValueError, match=r"attributes names 'sex'.*'race'"):
        find_proxies(people, ["sex"])
    with pytest.raises(ValueError, match="attributes is empty"):
        find_proxies(people, [])
    with pytest.raises(ValueError, match="from 0 to 1"):
        find_proxies(people, "race", 40)
    with pytest.raises(ValueError, match="several columns called 'age'"):
        find_proxies(people[["race", "age", "age"]], "race")
    with pytest.raises(TypeError, match="DataFrame"):
        find_proxies(people.to_numpy(), "race")
    with pytest.raises(TypeError, match="'visits' must hold one number or name"):
        find_proxies(people.assign(visits=[[1, 2]] * 600), "race")

"""What cells are read as, against the values that they were written from."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from babel import dates, numbers

RNG = np.random.default_rng(0)
AGE = RNG.integers(20, 70, 24)
COST = RNG.uniform(100, 2000, 24).round(2)
CLEAN = pd.DataFrame({"age": AGE, "smoker": ["yes", "no", "no"] * 8, "cost": COST})
DAYS = [datetime.date(2023, 1, 13) + datetime.timedelta(29 * i) for i in range(24)]
SINCE_1970 = [(day - datetime.date(1970, 1, 1)).days for day in DAYS]


def text(sep=",", **columns):
    return CLEAN.assign(**columns).to_csv(index=False, sep=sep)


LOCALES = ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "pt_BR", "nl_NL", "en_GB"]
MORE_SEEDS = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(len(LOCALES), 30)]


@pytest.mark.parametrize("seed", [*range(len(LOCALES)), *MORE_SEEDS])
def test_one_table_in_many_locales_and_spellings_has_one_reading(read, seed):
    rng = np.random.default_rng(seed)
    locale = LOCALES[seed % len(LOCALES)]
    amounts = (rng.normal(size=24) * 10.0 ** rng.integers(2, 7)).round(2)
    shares = rng.integers(2, 100, 24)
    counts = rng.integers(1, 40, 24) * 1250
    currency = rng.choice(["EUR", "USD", "BRL", "CHF", "INR", "GBP"])
    style = rng.choice(["standard", "accounting"])
    length = ["short", "medium", "long", "full"][seed % 4]
    spellings = [str, str.upper, str.title, lambda word: f" {word} "]
    written = text(
        rng.choice([",", ";", "\t", "|"]),
        smoker=[rng.choice(spellings)(word) for word in CLEAN["smoker"]],
        amount=[
            numbers.format_currency(a, currency, locale=locale, format_type=style) for a in amounts
        ],
        share=[numbers.format_percent(share / 100, locale=locale) for share in shares],
        count=[numbers.format_decimal(count, locale=locale) for count in counts],
        day=[dates.format_date(day, length, locale) for day in DAYS],
        cost=[numbers.format_decimal(cost, locale=locale) for cost in COST],
    )
    found = read(written.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), "cost")
    expected = {"age": AGE, "amount": amounts, "share": shares, "count": counts, "day": SINCE_1970}
    for name, values in expected.items():
        np.testing.assert_allclose(found.columns[name], values, err_msg=written[:400])
    assert len(set(zip(found.columns["smoker"], CLEAN["smoker"], strict=True))) == 2
    np.testing.assert_allclose(found.labels, COST)


@pytest.mark.parametrize(
    "form",
    ["USD {:,.2f}", "{:.2f} kr", "R$ {:.2f}", "$ {:,.2f} ", "{:.2f}zł", "Rs. {:.2f}", "R {:.2f}"],
)
def test_amounts_and_the_accountants_signs(read, form):
    cells = [form.format(cost) for cost in COST]
    cells[:3] = (
        form.replace("{:,.2f}", "{:.2f}").replace("{:.2f}", "-"),
        f"({cells[1].strip()})",
        "",
    )
    found = read(text(amount=cells), "cost").columns["amount"]
    np.testing.assert_allclose(found, [0, -COST[1], np.nan, *COST[3:]])


def test_two_currencies_in_a_column_are_refused(read):
    with pytest.raises(ValueError, match=r"'£7' in line 25, but €"):
        read(text(amount=[f"€{age}" for age in AGE[:-1]] + ["£7"]), "cost")
    with pytest.raises(ValueError, match="'CHF 7' in line 25"):
        read(text(amount=[f"${age}" for age in AGE[:-1]] + ["CHF 7"]), "cost")
    with pytest.raises(ValueError, match="a number with a unit"):
        read(text(amount=[f"${cost}K" for cost in COST]), "cost")


@pytest.mark.parametrize(
    "form",
    [
        "%A, %B %d, %Y",
        "%d%b%Y",
        "%d/%b/%y",
        "%Y/%m/%d",
        "%b %dth %Y",
        "%Y%m%d",
        "%d%b%Y:00:00:00",
        "%d-%b-%y 12.00.00.000000 AM",
        "%d/%b/%Y:00:00:00 +0000",
        "%d.%m.%Y, 00:00 Uhr",
        "%a %d/%m/%Y",
        "%Y%m%dT000000Z",
    ],
)
def test_dates_in_other_spellings(read, form):
    flags = ["--column", "DAY=date"] if form == "%Y%m%d" else []
    found = read(text(day=[day.strftime(form) for day in DAYS]), "cost", *flags)
    np.testing.assert_array_equal(found.columns["day"], SINCE_1970)


def test_months_and_open_ends(read):
    ends = ["9999-12-31" if index % 4 == 0 else str(day) for index, day in enumerate(DAYS)]
    found = read(text(month=[f"{day:%Y-%m}" for day in DAYS], ends=ends), "cost").columns
    np.testing.assert_array_equal(
        found["month"], np.subtract(SINCE_1970, [d.day - 1 for d in DAYS])
    )
    np.testing.assert_array_equal(found["ends"], np.where(np.arange(24) % 4, SINCE_1970, np.nan))


def test_two_digit_years_lie_together_and_stay_so_at_predict(read):
    born = text(born=[f"13/01/{year}" for year in range(50, 98, 2)])
    found = read(born, "cost")
    assert "read as 1950 to 1996" in found.notes
    rows = found.again("age,smoker,born\n40,no,15/03/55\n40,no,15/03/1955\n")
    np.testing.assert_array_equal(rows[0], rows[1])
    assert read(born, "cost", "--last-year", "2099").columns["born"].min() > 365 * 79


def test_one_date_never_overrules_a_known_order(read):
    days = [f"{index % 12 + 1:02}/{index // 2 + 1:02}/2024" for index in range(24)]
    stray = text(day=[*days[:7], "02/13/2024", *days[8:]])
    with pytest.raises(ValueError, match="'02/13/2024' in line 9"):
        read(stray, "cost", "--date-order", "dmy")
    with pytest.raises(ValueError, match="'02/13/2024' in line 9"):
        read(text(day=days), "cost", "--date-order", "dmy").again(stray)
    short = "age,smoker,day\n40,no,01/02/2024\n40,no,02/13/2024\n"
    with pytest.raises(ValueError, match="'02/13/2024' in line 3"):
        read(text(day=days), "cost", "--date-order", "dmy").again(short)


def test_points_before_three_digits_are_not_guessed(read):
    km = np.where(np.arange(24) % 2, AGE * 500, AGE)
    german = text(km=[f"{value:,}".replace(",", ".") for value in km], cost=AGE)
    with pytest.raises(ValueError, match="--decimal"):
        read(german, "cost")
    np.testing.assert_array_equal(read(german, "cost", "--decimal", ",").columns["km"], km)
    assert read(text(km=[f"{a / 7:.3f}" for a in AGE], cost=AGE), "cost").columns["km"].max() < 10
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(text("\t", km=[f"{a / 2:.3f}" for a in AGE], cost=AGE), "cost")
    with pytest.raises(ValueError, match="does not fit --decimal"):
        read(german.replace(f",{km[0]}\n", ",1.5\n", 1), "cost", "--decimal", ",")


def test_percent_signs_mean_at_predict_what_they_meant_at_fit(read):
    signs, fractions = (read(text(share=s), "cost") for s in ([f"{a}%" for a in AGE], AGE / 100))
    row = "age,smoker,share\n40,no,{}\n".format
    with pytest.raises(ValueError, match="percent signs"):
        signs.again(row("0.45"))
    expected = signs.again(row("45%"))
    for found in (
        signs.again(row("0.45"), percent="fraction"),
        signs.again(row("45")),
        fractions.again(row("45%")),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(ValueError, match="percent signs"):
        signs.again(row("0.45") + "40,no,0.3\n40,no,45\n")
    with pytest.raises(ValueError, match="no percent signs"):
        read(text(share=AGE / 50), "cost").again(row("1.2%"))
    growth = read(text(share=AGE / 37), "cost")
    np.testing.assert_array_equal(growth.again(row("145%")), growth.again(row("1.45")))


def test_ids_and_codes_are_no_quantities(read):
    serials = RNG.choice(np.arange(100_000, 999_999), 24, replace=False)
    names = ["CUSTOMERID", "Account No", "kundennummer", "customer_nbr", "MRN", "Loan"]
    found = read(text(**dict.fromkeys(names, serials), area=["01067", "10115"] * 12), "cost")
    assert [found.kinds[name] for name in (*names, "area")] == [
        *["ignore"] * 5,
        "number",
        "category",
    ]
    assert read(text(id=serials.astype(float)), "cost").kinds["id"] == "ignore"


def test_spellings_are_merged_and_said_unless_case_matters(read):
    written = text(
        gene=["AA", "Aa", "aa"] * 8,
        sex=["male", "MALE", "male", "f"] * 6,
        member=[True, False] * 12,
    )
    found = read(written, "sex", "--keep-case", "gene")
    assert set(found.labels) == {"male", "f"} and "'male' = 'MALE'" in found.notes
    assert len(set(found.columns["gene"])) == 3
    assert set(read(written, "sex", "--keep-case").labels) == {"male", "MALE", "f"}
    rows = found.again(
        "age,smoker,cost,gene,member\n40,yes,500,Aa,true\n40,YES,500,Aa,TRUE\n40,True,500,Aa,Yes\n"
    )
    assert (rows == rows[0]).all()


@pytest.mark.parametrize(
    "footer",
    [
        f",Total,{COST.sum():.2f}\n",
        f"{AGE.sum()},Total,{COST.sum():.2f}\n,Source: claims system,\n",
        f"Grand Total,,{COST.sum():.2f}\n",
        f"{AGE.sum()},,{COST.sum():.2f}\n",
        f"{AGE.mean():.1f},All,{COST.sum():.2f}\n",
        f",Total,{COST.sum():.2f}\n,VAT,{COST.sum() / 5:.2f}\n,Count,24\n",
        f"TOTAL (24 rows),,{COST.sum():.2f}\n",
        f",Totals for 2024,{COST.sum():.2f}\n",
        f"Average,,{COST.mean():.2f}\n",
        ",Source: claims system,\n",
        "(24 rows affected)\n",
        "Confidential: for internal use only,,\n",
        f",Summe,{COST.sum():.2f}\n,Average,{COST.mean():.2f}\n\nAll amounts in dollars\n",
    ],
)
def test_totals_and_notes_are_left_out_and_said(read, footer):
    found = read(text() + footer.replace("dollars", "dollars,,"), "cost")
    clean = read(text(), "cost")
    np.testing.assert_array_equal(found.matrix, clean.matrix)
    assert found.labels == clean.labels and "Left out line 26" in found.notes
    with pytest.warns(UserWarning, match="Left out line 26"):
        again = found.again(text() + footer.replace("dollars", "dollars,,"))
    np.testing.assert_array_equal(again, clean.matrix)


def test_a_total_may_stand_first(read):
    header, *lines = text().splitlines()
    found = read("\n".join([header, f",Total,{COST.sum():.2f}", *lines]), "cost")
    np.testing.assert_allclose(found.labels, COST)


@pytest.mark.parametrize("last", ["average", "above average", "what is my total", "all good"])
def test_a_last_row_is_not_dropped_for_a_word(read, last):
    written = text(smoker=[*CLEAN["smoker"][:-1], last], cost=[*COST[:-1], ""])
    found = read(written.replace(f",{COST[3]}", ","), "cost")
    assert len(found.labels) == len(found.again(written.replace(f",{COST[3]}", ","))) == 24


def test_subtotals_go_and_a_category_named_total_stays(read):
    lines = text().splitlines()
    lines.insert(13, f",North total,{COST[:12].sum():.2f}")
    assert len(read("\n".join(lines), "cost").labels) == 24
    assert len(read(text(smoker=["Shell", "BP", "Total"] * 8), "cost").labels) == 24


def test_an_outlier_is_named_and_sets_no_scale(read):
    found = read(text(age=[*AGE[:5], 999999999, *AGE[6:]], cost=[*COST[:-1], 1e12]), "cost")
    assert "'999999999' in line 7" in found.notes and "in line 25" in found.notes
    assert (
        found.matrix[:, 0].std() == pytest.approx(1) and np.median(np.abs(found.matrix[:, 0])) > 0.5
    )
    assert found.labels[-1] is None


def test_the_few_values_of_a_sparse_column_are_no_outliers_unless_beyond_doubt(read):
    amounts = np.r_[np.zeros(195, int), 1, 3, 90, 140, 255]
    table = pd.DataFrame({"amount": amounts, "y": ["a", "b"] * 100})
    reading = read(table.to_csv(index=False), "y")
    np.testing.assert_array_equal(reading.columns["amount"], amounts)
    with warnings.catch_warnings(action="error"):
        reading.again("amount\n0\n2000\n")
    table.loc[7, "amount"] = 999_999_999
    assert read(table.to_csv(index=False), "y").columns["amount"].max() == 256  # 255, rounded


def test_an_outlier_in_many_rows_sets_no_scale(read):
    found = read(table := text(age=np.where(np.arange(24) % 4, AGE, 999999)), "cost")
    np.testing.assert_array_equal(found.again(table), found.matrix)
    assert (
        "and 5 more like it" in found.notes and found.matrix[np.arange(24) % 4 > 0, 0].std() > 0.5
    )


def test_a_merged_cell_holds_for_each_of_its_rows(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as book:
        CLEAN.sort_values("smoker").set_index(["smoker", "age"]).to_excel(book, startrow=2)
    places = read(tmp_path / "book.xlsx", "cost").columns["smoker"]
    assert places.tolist() == [0] * 16 + [1] * 8


def test_predict_reports_what_differs_with_a_count_and_an_example(read):
    found = read(text(height=AGE + 120), "cost")
    changed = text(smoker=["maybe"] * 3 + ["no"] * 21, age=[""] * 12 + [40] * 12, height=1.7)
    with pytest.warns(UserWarning) as caught:
        found.again(changed)
    (said,) = [str(warning.message) for warning in caught]
    assert "'smoker': 3 of 24 rows have a category" in said and "'maybe' in line 2" in said
    assert "'age': 12 of 24 rows have no value" in said and "'height': 24 of 24" in said


@pytest.mark.parametrize("seed", range(5))
def test_a_file_like_the_training_file_gets_no_report(read, seed):
    def drawn(rng):
        table = {
            "income": rng.lognormal(10, 1, 400).round(2),
            "town": [f"t{value}" for value in rng.zipf(1.5, 400) % 90],
            "score": np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400)),
            "cost": rng.normal(size=400),
        }
        return pd.DataFrame(table).to_csv(index=False)

    rng = np.random.default_rng(seed)
    found = read(drawn(rng), "cost")
    with warnings.catch_warnings(action="error"):
        assert len(found.again(drawn(rng))) == 400


def test_free_text_beside_other_columns_names_its_flag(read):
    found = read(text(note=[f"please call back on line {i}" for i in range(24)]), "cost")
    assert found.kinds["note"] == "ignore" and "--column 'note=text'" in found.notes

"""Write the sample files beside this script. Every row is synthetic, and the seed is fixed."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent
Columns = dict[str, np.ndarray]


def coin(rng: np.random.Generator, log_odds: np.ndarray) -> np.ndarray:
    return rng.logistic(size=len(log_odds)) < log_odds


def customers(rng: np.random.Generator, rows: int) -> Columns:
    """A subscription export: padded identifiers, text, a gap for new customers, and a Yes/No label."""
    contract = rng.choice(["Monthly", "One year", "Two years"], rows, p=[0.55, 0.25, 0.2])
    internet = rng.choice(["Fibre", "DSL", "None"], rows, p=[0.45, 0.35, 0.2])
    payment = rng.choice(["Card", "Direct debit", "Invoice", "Cash, in store"], rows, p=[0.35, 0.35, 0.25, 0.05])
    tenure = np.minimum(rng.exponential(np.where(contract == "Monthly", 16, 38)), 96).astype(int)
    monthly = (22 + 52 * (internet == "Fibre") + 28 * (internet == "DSL") + rng.gamma(3, 4, rows)).round(2)
    calls, paperless = rng.poisson(0.8 + 0.7 * (internet == "Fibre")), rng.random(rows) < 0.6
    risk = -2.4 + 1.7 * (contract == "Monthly") - 1.1 * (contract == "Two years") - 0.045 * tenure
    risk += 0.8 * (internet == "Fibre") + 0.7 * (payment == "Invoice") + 0.45 * calls + 0.3 * paperless
    return {
        "customerID": np.char.zfill(rng.choice(900_000, rows, replace=False).astype(str), 7),
        "Region": rng.choice(["North", "South", "East", "West"], rows),
        "Contract": contract,
        "Internet": internet,
        "Payment": payment,
        "Paperless": np.where(paperless, "true", "false"),
        "Tenure": tenure,
        "SupportCalls": calls,
        "MonthlyCharges": monthly,
        "TotalCharges": np.where(tenure > 0, (tenure * monthly * rng.normal(1, 0.04, rows)).round(2).astype(str), ""),
        "Churn": np.where(coin(rng, risk), "Yes", "No"),
    }


def write_csv(name: str, columns: Columns, rows: slice) -> None:
    with (FOLDER / name).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(values[rows].tolist() for values in columns.values()), strict=True))


def write_messages(rng: np.random.Generator, rows: int, words: int) -> None:
    """Word counts with a long tail. One word in ten says something about the label."""
    effects = rng.normal(0, 2, words) * (rng.random(words) < 0.1)
    frequencies = 1 / np.arange(5, words + 5)
    counts = rng.multinomial(rng.integers(10, 40, rows), frequencies / frequencies.sum())
    margins = counts @ effects
    with (FOLDER / "spam.libsvm").open("w") as file:
        for is_spam, row in zip(coin(rng, margins - np.quantile(margins, 0.65)), counts, strict=True):
            print(int(is_spam), *(f"{word + 1}:{row[word]}" for word in np.flatnonzero(row)), file=file)


def flats(rng: np.random.Generator, rows: int) -> Columns:
    """Columns on very different scales, with a number (rent) and three classes (demand) to predict."""
    district = rng.choice(["Centre", "Harbour", "Old town", "Suburbs"], rows, p=[0.2, 0.15, 0.2, 0.45])
    area, built, balcony = rng.gamma(9, 8, rows).round(1), rng.integers(1900, 2024, rows), rng.random(rows) < 0.5
    metres = rng.gamma(2, np.where(district == "Suburbs", 700, 200)).round()
    rent = 150 + 11 * area + 1.2 * (built - 1900) - 0.08 * metres + 60 * balcony + 280 * (district == "Centre")
    appeal = 1.5 * balcony - 0.03 * (area - 72) - 0.001 * metres + 1.2 * (district == "Harbour")
    return {
        "district": district,
        "area": area,
        "rooms": np.maximum(area / 26 + rng.normal(0, 0.5, rows), 1).round().astype(int),
        "built": built,
        "metres_to_station": metres,
        "balcony": balcony,
        "rent": (rent + rng.normal(0, 70, rows)).round(),
        "demand": np.array(["low", "medium", "high"])[np.digitize(appeal + rng.logistic(0, 0.5, rows), [-0.7, 0.9])],
    }


def policies(rng: np.random.Generator, rows: int) -> Columns:
    """Motor insurance: the young and the old claim more often, and powerful cars for more."""
    age, power = np.minimum(18 + rng.gamma(3.5, 9, rows), 90).astype(int), rng.gamma(12, 8, rows).round()
    area = rng.choice(["Rural", "Suburban", "Town", "City"], rows, p=[0.2, 0.4, 0.25, 0.15])
    bonus, years = rng.integers(0, np.minimum(age - 17, 10)), np.minimum(rng.uniform(0.05, 1.6, rows), 1).round(2)
    risk = -1.2 + 1.1 * np.exp(-(age - 18) / 7) + 0.03 * np.maximum(age - 68, 0) - 0.07 * bonus + 0.003 * power
    claims = rng.poisson(years * np.exp(risk + 0.45 * (area == "City") - 0.35 * (area == "Rural")))
    amount = rng.gamma(1.5 * claims, 500 * np.exp(0.007 * power + 0.2 * (area == "Rural"))).round(2)
    return {
        "policy": np.char.add("P", np.arange(10_000, 10_000 + rows).astype(str)),
        "age": age,
        "area": area,
        "power": power.astype(int),
        "bonus": bonus,
        "years": years,
        "claims": claims,
        "amount": amount,
        "per_claim": np.where(claims > 0, (amount / np.maximum(claims, 1)).round(2).astype(str), ""),
    }


def rentals(rng: np.random.Generator, days: int) -> Columns:
    """Bicycles hired in each hour: two peaks on working days, and one at the weekend."""
    hours = np.arange(24 * days)
    hour, is_weekend = hours % 24, hours // 24 % 7 >= 5
    warmth = 11 + 12 * hours / len(hours) - 4 * np.cos((hour - 3) / 24 * 2 * np.pi) + rng.normal(0, 3, days).repeat(24)
    rain = rng.random(len(hours) // 6).repeat(6) < 0.15

    def peak(at: float, width: float) -> np.ndarray:
        return np.exp(-(((hour - at) / width) ** 2))

    usual = 6 + np.where(is_weekend, 130 * peak(14, 4), 170 * peak(8, 1.3) + 190 * peak(17.5, 1.8) + 45 * peak(13, 4))
    return {
        "time": (np.datetime64("2024-03-04T00:00") + hours * np.timedelta64(1, "h")).astype(str),
        "temperature": warmth.round(1),
        "weather": np.where(rain, "rain", "dry"),
        "rentals": rng.poisson(
            usual * np.exp(-(((warmth - 21) / 16) ** 2) - 0.8 * rain) * rng.gamma(30, 1 / 30, len(hour))
        ),
    }


def impressions(rng: np.random.Generator, rows: int) -> Columns:
    """An ad log of integer ids. Some campaigns suit some sites."""
    user, site, campaign = rng.zipf(1.3, rows) % 3000, rng.integers(0, 12, rows), rng.integers(0, 10, rows)
    odds = (
        -2 + rng.normal(0, 0.6, 3000)[user] + rng.normal(0, 0.3, 12)[site] + rng.normal(0, 1, (12, 10))[site, campaign]
    )
    return {"user": 70_000 + user, "site": 4100 + 7 * site, "campaign": 9000 + campaign, "click": coin(rng, odds) * 1}


def tickets(rng: np.random.Generator, rows: int) -> Columns:
    """Support messages, made of a few words of a team's own among words that any message has."""
    own = {
        "billing": "invoice refund charged card payment receipt twice price discount subscription",
        "delivery": "parcel courier late tracking address arrived damaged missing box driver",
        "login": "password locked reset account code email sign expired app phone",
    }
    common = "hello please my the is not was again today help thanks order with still cannot need about why last week"
    teams, words = rng.choice(list(own), rows), {team: text.split() for team, text in own.items()}

    def message(team: str) -> str:
        telling = [rng.choice(words[team if rng.random() < 0.8 else rng.choice(list(own))]) for _ in range(3)]
        return " ".join(rng.permutation([*telling, *rng.choice(common.split(), rng.integers(3, 9))])).capitalize()

    return {"message": np.array([*map(message, teams)]), "team": teams}


def loans(rng: np.random.Generator, rows: int) -> Columns:
    """A lender's book. What matters is the debt against the income, and recent loans have no outcome yet."""
    applied = np.datetime64("2022-01-01") + np.sort(rng.integers(0, 1277, rows))
    income = np.exp(rng.normal(10.6, 0.6, rows)).round(-2)
    burden, age = rng.beta(2, 5, rows), np.minimum(19 + rng.gamma(4, 5.5, rows), 80).astype(int)
    home = rng.choice(["rent", "mortgage", "own"], rows, p=[0.45, 0.4, 0.15])
    purpose = rng.choice(["car", "home repair", "refinance", "business"], rows, p=[0.35, 0.25, 0.3, 0.1])
    days_as_customer, enquiries = rng.exponential(1400, rows).astype(int), rng.poisson(1.1, rows)
    is_unstated = rng.random(rows) < 0.04
    risk = -3.6 + 4.5 * burden + 0.9 * np.exp(-(age - 19) / 10) + 0.3 * enquiries + 0.8 * (days_as_customer < 365)
    risk += 0.4 * (home == "rent") - 0.4 * (home == "own") + 0.7 * (purpose == "business") + 0.7 * is_unstated
    is_open = rng.random(rows) < np.clip((applied - np.datetime64("2024-07-01")).astype(int) / 300, 0.02, 1)
    is_bad = coin(rng, risk - 0.5) & ~is_open
    days_late = np.where(is_bad, rng.integers(90, 360, rows), rng.integers(0, 60, rows) * (rng.random(rows) < 0.2))
    return {
        "loan": np.char.add("L", np.arange(50_000, 50_000 + rows).astype(str)),
        "applied": applied.astype(str),
        "customer_since": (applied - days_as_customer).astype(str),
        "age": age,
        "home": home,
        "purpose": purpose,
        "income": np.where(is_unstated, -1, income).astype(int),
        "debt": (burden * income).round(-1).astype(int),
        "enquiries": enquiries,
        "status": np.where(is_open, "open", np.where(days_late >= 180, "written off", "repaid")),
        "days_late": days_late,
    }


def main() -> None:
    rng = np.random.default_rng(2024)
    churn = customers(rng, 2600)
    write_csv("churn.csv", churn, slice(2000))
    write_csv("churn_holdout.csv", churn, slice(2000, 2500))
    write_csv("churn_tomorrow.csv", {name: churn[name] for name in churn if name != "Churn"}, slice(2500, None))
    write_messages(rng, 800, 2000)
    pq.write_table(pa.table(flats(rng, 1500)), FOLDER / "flats.parquet")
    write_csv("policies.csv", policies(rng, 5000), slice(None))
    write_csv("rentals.csv", rentals(rng, 112), slice(None))
    write_csv("clicks.csv", impressions(rng, 8000), slice(None))
    write_csv("tickets.csv", tickets(rng, 1000), slice(None))
    write_csv("loans.csv", loans(rng, 6000), slice(None))


if __name__ == "__main__":
    main()

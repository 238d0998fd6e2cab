"""A made-up table with a column of every kind."""

import numpy as np
import pandas as pd


def people(rows=90, labeled=45):
    rng, group = np.random.default_rng(0), np.arange(rows) % 3
    table = pd.DataFrame(
        {
            "id": rng.permutation(rows) + 1000,
            "height": (150 + 15 * group + rng.normal(size=rows) * 2).round(1),
            "town": rng.choice(["Malmö", "Oslo", "Bern"], rows),
            "member": rng.random(rows) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(rows), "D"),
            "note": [f"call back on line {i}, please" for i in rng.permutation(rows)],
        }
    )
    table.loc[[4, 50], "height"] = np.nan
    table.loc[[5, 51], "town"] = None
    truth = np.array(["low", "mid", "top"], object)[group]
    return table, np.where(np.arange(rows) < labeled, truth, None), truth

"""Which setting beats which, problem by problem: Mann-Whitney U tests, as in Ruijter (2017)."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

ALPHA = 0.05
MAX_TESTS = 200_000
_PLACE = ["suite", "noise", "problem"]
_COLUMNS = [*_PLACE, "better", "worse", "runs_better", "runs_worse", "u", "p"]


@dataclass(frozen=True)
class Comparisons:
    """`count` is of one-sided tests. Past `MAX_TESTS`, none is made."""

    count: int
    tests: pd.DataFrame

    @property
    def threshold(self) -> float:
        return ALPHA / max(self.count, 1)

    @property
    def has_power(self) -> bool:
        """Whether any test has runs enough to be significant."""
        sizes = set(zip(self.tests["runs_better"], self.tests["runs_worse"], strict=True))
        return any(_least_p(*pair) < self.threshold for pair in sizes)


def compare(frame: pd.DataFrame) -> Comparisons:
    """Test each ordered pair of settings, wherever both have two runs or more."""
    scores = frame["score"].to_numpy()
    samples: dict[Any, dict[str, np.ndarray]] = defaultdict(dict)
    for (*place, setting), rows in frame.groupby([*_PLACE, "setting"], sort=False).indices.items():
        if len(rows) > 1:
            samples[tuple(place)][setting] = scores[rows]
    count = sum(len(found) * (len(found) - 1) for found in samples.values())

    # SciPy takes a batch at once, if its samples are alike in their sizes and in having ties.
    batches = defaultdict(list)
    pairs = (
        (place, *pair)
        for place, found in samples.items()
        for pair in itertools.permutations(found.items(), 2)
    )
    for number, (place, (better, x), (worse, y)) in enumerate(pairs if count <= MAX_TESTS else ()):
        has_ties = len({*x.tolist(), *y.tolist()}) < len(x) + len(y)
        batches[len(x), len(y), has_ties].append((number, (*place, better, worse), x, y))
    found_rows = {}
    for (m, n, _), batch in batches.items():
        numbers, labels, xs, ys = zip(*batch, strict=True)
        with np.errstate(all="ignore"):
            u, p = mannwhitneyu(np.array(xs), np.array(ys), alternative="less", axis=1)
        # With ties, the normal approximation can claim more than so few runs could show.
        p = np.maximum(np.nan_to_num(p, nan=1.0), _least_p(m, n))
        for number, label, *result in zip(numbers, labels, m * n - u, p, strict=True):
            found_rows[number] = (*label, m, n, *result)
    tests = pd.DataFrame([found_rows[n] for n in sorted(found_rows)], columns=_COLUMNS)
    tests["p_bonferroni"] = np.minimum(tests["p"] * count, 1.0)
    tests["significant"] = tests["p"] * count < ALPHA
    return Comparisons(count, tests)


def wins(tests: pd.DataFrame) -> pd.DataFrame:
    """For each ordered pair, the problems where it wins, and where it would without correction."""
    rows: dict[Any, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for test in tests[tests["p"] < ALPHA / 2].itertuples():
        sure, near = rows[test.suite, test.noise, test.better, test.worse]
        if test.significant:
            sure.append(test.problem)
        else:
            near.append(f"{test.problem}: {test.p:.2g}")
    table = pd.DataFrame(
        [(*key, len(sure), "; ".join(sure), "; ".join(near)) for key, (sure, near) in rows.items()],
        columns=["suite", "noise", "better", "worse", "wins", "problems", "nearly"],
    )
    return table.sort_values("wins", ascending=False, kind="stable")


def _least_p(m: int, n: int) -> float:
    return 1 / math.comb(m + n, m)

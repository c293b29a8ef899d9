"""Fit small tables whose law is known, on all their rows, and look for that law on the front.

python scripts/first_principles.py FOLDER [--tool symbolic] [--seeds 3]

For each table it prints the law, then the entries that count or else the nearest: the longest that
is no longer than the law, and the shortest that is no less accurate. Losses are shares of the
law's. jaxsr.experiments.known_laws describes the folder and the rule.
"""

import argparse
from collections import Counter
from pathlib import Path

from jaxsr import Expression
from jaxsr.experiments.known_laws import KnownLaw, load_known_laws
from jaxsr.experiments.machine import describe, environment
from jaxsr.experiments.operon import merged
from jaxsr.experiments.sweeps.cases import select
from jaxsr.experiments.sweeps.models import build

TOOLS = ("symbolic", "operon")


def show(law: KnownLaw, label: str, formula: Expression, remark: str = "") -> None:
    share = law.loss(formula) / law.loss(law.fitted)
    text = Expression(formula.root, law.fitted.names).text(5)
    print(f"  {label:18} size {formula.size:3}  loss {share:<9.7g} {text}  {remark}", flush=True)


def is_on_front(law: KnownLaw, label: str, front: list[Expression]) -> bool:
    front = sorted(front, key=lambda formula: (formula.size, law.loss(formula)))
    verdicts = {formula: law.judge(formula) for formula in front}
    found = [formula for formula in front if verdicts[formula]]
    short = [formula for formula in front if formula.size <= law.fitted.size]
    accurate = [formula for formula in front if law.loss(formula) <= law.loss(law.fitted)]
    for formula in dict.fromkeys(found[:2] or short[-1:] + accurate[:1] or front[:1]):
        show(law, f"{label} {'yes' if found else 'no'}", formula, f"({verdicts[formula].reason})")
    return bool(found)


def main(arguments: argparse.Namespace) -> None:
    laws, tools = load_known_laws(arguments.folder), arguments.tool or TOOLS
    names = select(list(laws), arguments.only)
    counts: Counter[tuple[str, int]] = Counter()
    print(describe(environment(with_operon="operon" in tools)))
    for name in names:
        law = laws[name]
        print(f"{name}: {len(law.y)} rows; the law's loss is {law.loss(law.fitted):.7g}")
        show(law, "law", law.fitted)
        for tool in tools:
            for seed in range(arguments.seeds):
                model = build(tool, {"time_limit": arguments.time_limit}, seed).fit(law.X, law.y)
                front = [entry.expression for entry in model.front_]
                front = list(map(merged, front)) if tool == "operon" else front
                counts[tool, seed] += is_on_front(law, f"{tool} {seed}", front)
    for (tool, seed), count in counts.items():
        print(f"{tool}, seed {seed}: {count} of {len(names)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tool", choices=TOOLS, action="append", help="default: both")
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    parser.add_argument("--time-limit", type=int, default=10, metavar="SECONDS")
    parser.add_argument("--only", action="append", default=[], metavar="NAME")
    try:
        main(parser.parse_args())
    except (ValueError, OSError) as error:
        parser.error(str(error))

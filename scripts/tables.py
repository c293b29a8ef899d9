"""Compare tools on tables with no known law, from sweeps of configs/benchmarks/tables.toml.

python scripts/tables.py FOLDER [FOLDER ...]

A tool's figure on a table is its median over the splits, and overall it is the median of those.
"""

import argparse
import sys
from pathlib import Path

from jaxsr import parse
from jaxsr.experiments.operon import merged
from jaxsr.experiments.reports.peers import read_tools, shortfalls, table_medians

TIE = 0.001  # In R².


def main(folders: list[Path]) -> None:
    runs = read_tools(folders, lambda text: print(text, file=sys.stderr))
    if len(written := runs[(runs["tool"] == "Operon") & (runs["status"] == "finished")]):
        print(f"Operon's median size, before its weights are merged: {written['size'].median():g}")
        runs.loc[written.index, "size"] = [merged(parse(text)).size for text in written["formula"]]
    medians = table_medians(runs)
    print(medians.round(4).to_string(), end="\n\n")
    r2, sizes = medians["test_r2"], medians["size"]
    print(f"{len(r2)} tables, {runs['seed'].nunique()} splits")
    for tool in r2:
        failed = (runs["status"][runs["tool"] == tool] != "finished").sum()
        print(
            f"{tool}: median test R² {r2[tool].median():.4f}, "
            f"median size {sizes[tool].median():g}, {failed} runs failed"
        )
    for peer in r2.columns.drop("jaxsr") if "jaxsr" in r2 else ():
        lead = r2["jaxsr"] - r2[peer]
        wins, losses = (lead > TIE).sum(), (lead < -TIE).sum()
        print(
            f"jaxsr against {peer}: {wins} wins, {len(lead) - wins - losses} ties within {TIE}, "
            f"{losses} losses; median lead {lead.median():+.4f}, "
            f"median ratio of sizes {(sizes['jaxsr'] / sizes[peer]).median():.2f}"
        )
    for tool, gaps in shortfalls(runs, "linear").items() if "linear" in r2 else ():
        by_table, (problem, _, seed) = r2["linear"] - r2[tool], gaps.idxmax()
        print(
            f"{tool} below linear, at worst: {by_table.max():.4f} on {by_table.idxmax()}; "
            f"in one split {gaps.max():.4f}, on {problem} with seed {seed}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="a sweep's --out")
    try:
        main(parser.parse_args().folders)
    except (ValueError, OSError) as error:
        parser.error(str(error))

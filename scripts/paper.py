"""Print a sweep of the polynomial suite as Markdown, beside Icke and Bongard's (2013) counts.

jaxsr sweep configs/paper.toml --out paper
python scripts/paper.py paper
"""

import argparse
import sys
from pathlib import Path

from jaxsr.experiments.paper_tables import paper_tables
from jaxsr.experiments.sweeps.folder import read_rows

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the sweep's --out")
    try:
        rows = read_rows(parser.parse_args().folder, lambda text: print(text, file=sys.stderr))
        print(paper_tables(rows))
    except (ValueError, OSError) as error:
        parser.error(str(error))

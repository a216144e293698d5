"""Runs the rows of logs.tsv that are for the installed vLLM, and holds them and the docs to the real cards' figures.

A row is a miss if it is more than 0.5% high, or more than 2% low when eager and 4% when compiled.
It exits with code 1 if docs/accuracy.md does not have each row as it is printed here.
"""

import argparse
import csv
import importlib.metadata
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from serving import models

HERE = Path(__file__).resolve().parent
ACCURACY = HERE.parent.parent / "docs/accuracy.md"


def tokens_of(row, memcast):
    with tempfile.TemporaryDirectory() as folder:
        job = ["vllm", "serve", models.write(row["model"], folder), "--skip-tokenizer-init", *row["options"].split()]
        words = [memcast, "estimate", "--gpu", row["card"], "--json", "-", "--", *job]
        return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)["serving"]["kv_tokens"]


def figures_of(row, tokens):
    """The end of its line in the docs."""
    error = tokens / int(row["tokens"]) - 1
    is_miss = not -(0.02 if "--enforce-eager" in row["options"] else 0.04) <= error <= 0.005
    return f"| {int(row['tokens']):,} | {error:+.1%}{', a miss' * is_miss} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memcast", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these rows, whatever release they are for")
    options = parser.parse_args()
    rows = [*csv.DictReader((HERE / "logs.tsv").read_text().splitlines(), delimiter="\t")]
    installed = importlib.metadata.version("vllm")
    chosen = [row for row in rows if (row["name"] in options.only if options.only else row["vllm"] == installed)]
    if not chosen:
        parser.error(
            f"no row is for that. There are rows for vLLM {' and '.join(sorted({row['vllm'] for row in rows}))}"
        )
    is_misquoted = False
    for row in chosen:
        figures = figures_of(row, tokens_of(row, options.memcast))
        is_quoted = figures in ACCURACY.read_text()
        is_misquoted = is_misquoted or not is_quoted
        print(f"{row['name']:16}{figures}{'' if is_quoted else '  The docs differ.'}", flush=True)
    return int(is_misquoted)


if __name__ == "__main__":
    sys.exit(main())

"""Precision at 30 of `top` search, through the commands and the API of a new installation.

python -m bench.search_quality FOLDER [SEARCH_URL]

The folder holds posts.jsonl (an import file with refs), queries.tsv (id, text) and relevant.tsv (id, ref).
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from bench.search_rig import imported, search

if __name__ == "__main__":
    folder, relevant = Path(sys.argv[1]), defaultdict(set)
    for line in (folder / "relevant.tsv").read_text().splitlines():
        number, ref = line.split()
        relevant[number].add(ref)
    with imported(folder / "posts.jsonl", *sys.argv[2:]) as (server, _):
        precisions = []
        for line in (folder / "queries.tsv").read_text().splitlines():
            number, query = line.split("\t")
            found = search(server, "posts", q=query, limit=30)
            precisions.append(sum(post["ref"] in relevant[number] for post in found) / 30)
    print(f"P@30 {statistics.mean(precisions):.3f} over {len(precisions)} queries")

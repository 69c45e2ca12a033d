"""Make our split of EPITOME: parlai_empathy/corpora/epitome_split.json.

Run it with EPITOME and its expert_ratings.csv in EMPATHY_DATA. Rows that share an `sp_id` or the
words of their post stay together. Posts that experts rated are set aside, and the rest go 75:5:20.
"""

import json
import random
from collections import defaultdict
from collections.abc import Collection, Sequence

from parlai_empathy.corpora import epitome
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.files import write_text

SEED = 0
SHARES = {"test": 0.20, "valid": 0.05}


def post_groups(exchanges: Sequence[epitome.Exchange]) -> list[list[int]]:
    """The rows of each post, in the order of their first rows."""
    parents = list(range(len(exchanges)))

    def root(row: int) -> int:
        while parents[row] != row:
            row = parents[row]
        return row

    first_rows: dict[tuple[str, str], int] = {}
    for exchange in exchanges:
        letters = "".join(filter(str.isalnum, exchange.post.lower()))
        for key in (("id", exchange.post_id), ("text", letters)):
            parents[root(exchange.row)] = root(first_rows.setdefault(key, exchange.row))
    groups = defaultdict(list)
    for exchange in exchanges:
        groups[root(exchange.row)].append(exchange.row)
    return list(groups.values())


def split_file(exchanges: Sequence[epitome.Exchange], expert_rows: Collection[int]) -> str:
    expert, others = [], []
    for group in post_groups(exchanges):
        if any(row in expert_rows for row in group):
            expert += group
        else:
            others.append(group)
    # Of Python's generator, only random() is promised to be the same in every version.
    uniform = random.Random(SEED).random
    others.sort(key=lambda _: uniform())
    size, held_out = len(exchanges) - len(expert), {"expert": sorted(expert)}
    for name, share in SHARES.items():
        rows: list[int] = []
        while len(rows) < round(share * size):
            rows += others.pop()
        held_out[name] = sorted(rows)
    content = {
        "format": 1,
        "about": "Rows count from 0, after the header. Those that are not held out are train.",
        "seed": SEED,
        "rows": len(exchanges),
        "levels_sha256": epitome.levels_hash(exchanges),
        "held_out": held_out,
    }
    return json.dumps(content) + "\n"


if __name__ == "__main__":
    location = DataLocation.of()
    exchanges = epitome.read(epitome.FILES.locate(location))
    write_text(epitome.SPLIT_FILE, split_file(exchanges, epitome.expert_ratings(location)))
    print(f"Wrote {epitome.SPLIT_FILE}")

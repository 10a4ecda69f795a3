"""The paper's Tables 3 and 4 in Markdown, with the runs of launch/tables.sh beside the published figures.

    python benchmarks/tables.py --runs=runs/tables

The published figures are those of Nguyen, Sirts, Qu and Johnson, NAACL-HLT 2016.
"""

import json
from pathlib import Path

from absl import app, flags

RUNS = flags.DEFINE_string("runs", "runs/tables", "The folder with wn18/MODEL and fb15k/MODEL.")
LIST = flags.DEFINE_bool("list", False, "Only print the models' names.")

# A model's name in print, then filtered MR and Hits@10 on WN18 and on FB15k.
TABLE_3 = {
    "se": ("SE", 985, 80.5, 162, 39.8),
    "unstructured": ("Unstructured", 304, 38.2, 979, 6.3),
    "transe": ("TransE", 251, 89.2, 125, 47.1),
    "transh": ("TransH", 303, 86.7, 87, 64.4),
    "transr": ("TransR", 225, 92.0, 77, 68.7),
    "ctransr": ("CTransR", 218, 92.3, 75, 70.2),
    "kg2e": ("KG2E", 348, 93.2, 59, 74.0),
    "transd": ("TransD", 212, 92.2, 91, 77.3),
    "tatec": ("TATEC", None, None, 58, 76.7),
    "ntn": ("NTN", None, 66.1, None, 41.4),
    "distmult": ("DistMult", None, 94.2, None, 57.7),
    "stranse": ("STransE", 206, 93.4, 69, 79.7),
    "rtranse": ("RTransE", None, None, 50, 76.2),
    "ptranse": ("PTransE", None, None, 58, 84.6),
    "node_link_feat": ("Node+LinkFeat", None, 94.3, None, 87.0),
}
CATEGORIES = ("1-1", "1-M", "M-1", "M-M")
# Hits@10 on FB15k for each category, in predicting heads and then tails.
TABLE_4 = {
    "se": (35.6, 62.6, 17.2, 37.5, 34.9, 14.6, 68.3, 41.3),
    "unstructured": (34.5, 2.5, 6.1, 6.6, 34.3, 4.2, 1.9, 6.6),
    "transe": (43.7, 65.7, 18.2, 47.2, 43.7, 19.7, 66.7, 50.0),
    "transh": (66.8, 87.6, 28.7, 64.5, 65.5, 39.8, 83.3, 67.2),
    "transr": (78.8, 89.2, 34.1, 69.2, 79.2, 37.4, 90.4, 72.1),
    "ctransr": (81.5, 89.0, 34.7, 71.2, 80.8, 38.6, 90.1, 73.8),
    "kg2e": (92.3, 94.6, 66.0, 69.6, 92.6, 67.9, 94.4, 73.4),
    "transd": (86.1, 95.5, 39.8, 78.5, 85.4, 50.6, 94.4, 81.2),
    "tatec": (79.3, 93.2, 42.3, 77.2, 78.5, 51.5, 92.7, 80.7),
    "stranse": (82.8, 94.2, 50.4, 80.1, 82.4, 56.9, 93.4, 83.1),
}


def measured(data: str, model: str) -> dict | None:
    path = Path(RUNS.value, data, model, "metrics.json")
    return json.loads(path.read_text())["test"] if path.exists() else None


def cell(ours: float | None, published: float | None, digits: int) -> str:
    shown = "not run" if ours is None else f"{ours:.{digits}f}"
    return shown if published is None else f"{shown} ({published})"


def show(header: list[str], rows: list[list[str]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|")
    print()


def table_3() -> None:
    rows = []
    for model, (name, *published) in TABLE_3.items():
        rows.append([name])
        for data, (mr, hits) in ("wn18", published[:2]), ("fb15k", published[2:]):
            ours = (measured(data, model) or {}).get("filtered")
            rows[-1] += [cell(ours and ours["mr"], mr, 0), cell(ours and 100 * ours["hits@10"], hits, 1)]
    show(["ours (published)", "WN18 MR", "WN18 Hits@10", "FB15k MR", "FB15k Hits@10"], rows)


def table_4() -> None:
    columns, rows = [(side, category) for side in ("head", "tail") for category in CATEGORIES], []
    for model, published in TABLE_4.items():
        if test := measured("fb15k", model):
            ours = (
                test["by_category"][kind]["by_side"][side]["filtered"]["hits@10"] for side, kind in columns
            )
            rows.append(
                [TABLE_3[model][0], *(cell(100 * x, y, 1) for x, y in zip(ours, published, strict=True))]
            )
    show(["ours (published)", *map(" ".join, columns)], rows)


def main(_: list[str]) -> None:
    if LIST.value:
        print(*TABLE_3)
    else:
        table_3()
        table_4()


if __name__ == "__main__":
    app.run(main)

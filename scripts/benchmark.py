"""Time every feature through every interface, beside the fastest peer that has it. Linux only.

    pip install hotcoco ultrafast-pycocotools torch torchvision torchmetrics faster-coco-eval
    python scripts/benchmark.py [WORD ...] [--runs N] [--data DIR] [--chart PNG]

Words choose rows by name. Each run is a fresh process, the tools take turns, and the table has medians.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from bench import data

PEERS = ("hotcoco", "ultrafast")
SLOW = 20  # seconds; a job that takes longer runs once
FORMATS = {"gt.json": 1, "voc": 1, "yolo": 1, "cvat.xml": 1, "dota": 1, "open-images.csv": 1, "table.csv": 0}
FORMATS |= dict.fromkeys(["labelme", "kitti", "text", "dt.json", "results.jsonl", "save-txt", "by-class"], 0)


class Row(NamedTuple):
    title: str
    shape: str
    job: str
    arguments: tuple = ()
    peers: tuple[str, ...] = PEERS
    ours: str = "detmap"
    whole_process: bool = False


SIZES = ("small", "coco")
BOXES = "small coco coco-x10 rounded crowded many-classes shuffled indented string-ids extra-keys tied one-image lvis"
ROWS = [
    *(Row("files", shape, "files") for shape in BOXES.split()),
    *(Row("files", shape, "files", ("segm",)) for shape in ("masks-small", "masks")),
    Row("files", "keypoints", "files", ("keypoints",)),
    Row("files", "rotated", "files", ("obb",), ("hotcoco",)),
    *(Row("files, one core", shape, "files", ("bbox", 1), ()) for shape in ("coco", "crowded", "many-classes")),
    Row("files, one core", "masks", "files", ("segm", 1), ()),
    *(Row(f"floor, {step}", "coco", "floor", peers=(), ours=step) for step in ("read", "decode")),
    Row("script, whole process", "small", "files", whole_process=True),
    *(Row("command, whole process", shape, "command", whole_process=True) for shape in SIZES),
    *(Row("command --explain, whole process", s, "command", ("--explain",), (), whole_process=True) for s in SIZES),
    *(
        Row("command --report, whole process", s, "command", ("--report", "r.html"), (), whole_process=True)
        for s in SIZES
    ),
    *(Row("drop-in", shape, "files", ours="detmap.compat") for shape in (*SIZES, "crowded")),
    Row("drop-in", "masks", "files", ("segm",), ours="detmap.compat"),
    Row("drop-in", "keypoints", "files", ("keypoints",), ours="detmap.compat"),
    Row("drop-in, list of dicts", "coco", "dicts", ours="detmap.compat"),
    *(Row("arrays", shape, "arrays") for shape in (*SIZES, "crowded", "many-classes")),
    *(Row("hook, batches of 16", shape, "hook", (16,), ("hotcoco",)) for shape in (*SIZES, "crowded")),
    Row("hook, batches of 1", "coco", "hook", (1,), ("hotcoco",)),
    *(Row(f"hook, tensors in batches of {n}", "coco", "hook", (n, True), ("torchmetrics",)) for n in (16, 1)),
    *(Row("compare", shape, "compare", (), ("hotcoco",)) for shape in SIZES),
    *(Row(view, shape, "explain", (view,), ("hotcoco",)) for view in ("errors", "confusion") for shape in SIZES),
    *(
        Row(f"read {name}", f"formats-{images}", "read", (name,), ("hotcoco",) * rivalled)
        for name, rivalled in FORMATS.items()
        for images in (5000, 50_000)
    ),
]


def run_once(row: Row, tool: str, folder: Path) -> dict | None:
    code = f"from bench import jobs; jobs.run(*{(row.job, tool, str(folder), *row.arguments)!r})"
    start = time.perf_counter()
    child = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True, text=True)
    process = time.perf_counter() - start
    if child.returncode:
        print(
            f"{row.title}: {row.shape}: {tool} failed: {child.stderr.strip().splitlines()[-1][:150]}", file=sys.stderr
        )
        return None
    figures = json.loads(child.stdout.splitlines()[-1])
    return figures | {"job": process} if row.whole_process else figures


def measure(row: Row, root: Path, runs: int) -> dict:
    folder, samples = data.ensure(row.shape, root), {tool: [] for tool in (row.ours, *row.peers)}
    for _ in range(runs):
        for tool, taken in samples.items():
            if not taken or (taken[0] and taken[0]["job"] < SLOW):
                taken.append(run_once(row, tool, folder))
    medians = {
        tool: {"tool": tool, "value": taken[0]["value"]}
        | {key: statistics.median(one[key] for one in taken) for key in ("job", "peak")}
        for tool, taken in samples.items()
        if all(taken)
    }
    ours, peers = medians.pop(row.ours), list(medians.values())
    peer = min(peers, key=lambda figures: figures["job"], default=None)
    return {
        "name": f"{row.title}: {row.shape}",
        "ours": ours,
        "peer": peer,
        "least": min((p["peak"] for p in peers), default=0),
    }


def table_row(row: Row, result: dict) -> str:
    ours, peer = result["ours"], result["peer"]
    cells = [result["name"], f"{ours['job']:.3f}", "", "", "", ""]
    if row.job == "files":  # in the other jobs, preparing the input takes most of the memory
        cells[4] = f"{ours['peak']:.0f}" + f" / {result['least']:.0f}" * bool(peer)
    if peer:
        cells[2:4] = f"{peer['job']:.3f} {peer['tool']}", f"{peer['job'] / ours['job']:.2f}x"
        if ours["value"] is not None:
            cells[5] = "same" if (gap := abs(ours["value"] - peer["value"])) < 1e-12 else f"{gap:.0e} apart"
    elif row.job == "command" and ours["value"]:
        cells[5] = f"{ours['value']:.1f} MB"
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[1] / ".bench")
    parser.add_argument("--chart", type=Path)
    arguments, results = parser.parse_args(), []
    print("| job: data | detmap, s | fastest peer, s | speed | peak MB / least of peers | result |")
    print("| :-- | --: | --: | --: | --: | :-- |")
    for row in ROWS:
        if not arguments.words or any(word in f"{row.title}: {row.shape}" for word in arguments.words):
            results.append(measure(row, arguments.data.resolve(), arguments.runs))
            print(table_row(row, results[-1]), flush=True)
    if arguments.chart:
        from bench import chart

        chart.draw(results, arguments.chart)


if __name__ == "__main__":
    main()

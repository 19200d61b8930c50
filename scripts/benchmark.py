"""Time every feature through every interface, beside the fastest peer that has it. Linux only.

    pip install hotcoco ultrafast-pycocotools torch torchvision torchmetrics faster-coco-eval
    pip install pandas polars datasets supervision
    python scripts/benchmark.py [WORD ...] [--runs N] [--data DIR] [--chart PNG]

Words choose rows by name. Each run is a fresh process, the tools take turns, and the table has medians.
The data is made on first use and kept; --runs 0 does only that. Peak memory counts worker processes.
"""

import argparse
import sys
from pathlib import Path

from bench import chart, data, race, rows
from bench.race import Race, Timing
from bench.rows import Row

HEADER = """\
| job: data | detmap, s | fastest peer, s | speed | peak MB / least of peers | result |
| :-- | --: | --: | --: | --: | :-- |"""
SAME_RESULT = 1e-12  # the order of a sum moves a mean by less than this


def table_row(finished: Race) -> str:
    """Return a race as a row of the Markdown table."""
    peer_cell = ""
    speed_cell = ""
    if finished.peers:
        peer_cell = f"{time_cell(finished.fastest_peer)} {finished.fastest_peer.tool}"
        speed_cell = f"{finished.speed:.2f}x"
    ours_cell = time_cell(finished.ours)
    cells = [finished.row.name, ours_cell, peer_cell, speed_cell, memory_cell(finished), result_cell(finished)]
    return f"| {' | '.join(cells)} |"


def time_cell(timing: Timing) -> str:
    """Give a tool's time, and say if it is of a single run."""
    text = f"{timing.seconds:.3f}"
    return f"{text} (once)" if timing.n_runs == 1 else text


def memory_cell(finished: Race) -> str:
    """Give our peak memory, and the least of any peer."""
    if not finished.row.with_memory:
        return ""
    cell = f"{finished.ours.peak_megabytes:.0f}"
    if finished.peers:
        cell += f" / {min(peer.peak_megabytes for peer in finished.peers):.0f}"
    return cell


def result_cell(finished: Race) -> str:
    """Say whether the fastest peer's result is ours, or how much a job wrote."""
    ours = finished.ours
    if finished.peers and ours.value is not None:
        gap = abs(ours.value - finished.fastest_peer.value)
        return "same" if gap < SAME_RESULT else f"{gap:.0e} apart"
    if ours.written_megabytes:
        return f"{ours.written_megabytes:.3f} MB"
    return ""


def make_data(chosen: list[Row], root: Path) -> None:
    """Make what the rows need and the folder lacks, one data set at a time."""
    for name in dict.fromkeys(row.data for row in chosen):
        data.ensure(name, root, needs=[extra for row in chosen if row.data == name for extra in row.needs])


def print_races(chosen: list[Row], root: Path, n_runs: int) -> list[Race]:
    """Run the rows, and print each as it finishes. One whose job fails is reported and left out."""
    print(HEADER)
    races = []
    for row in chosen:
        try:
            finished = race.run(row, root / row.data, n_runs)
        except race.JobFailed as failure:
            print(failure, file=sys.stderr)
            continue
        print(table_row(finished), flush=True)
        races.append(finished)
    return races


def main() -> None:
    """Run the rows that the command line chooses."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[1] / ".bench")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()

    words = arguments.words
    chosen = [row for row in rows.all_rows() if not words or any(word in row.name for word in words)]
    if not chosen:
        parser.error("no row has any of these words in its name")
    root = arguments.data.resolve()
    make_data(chosen, root)
    if not arguments.runs:
        return
    races = print_races(chosen, root, arguments.runs)
    if arguments.chart:
        chart.draw(races, arguments.chart)
    if len(races) < len(chosen):
        sys.exit("Some rows failed.")


if __name__ == "__main__":
    main()

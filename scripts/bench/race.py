"""Run a row's tools in turns, each time in a fresh process, and take the medians."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from bench import process_tree
from bench.rows import Row

SCRIPTS = Path(__file__).resolve().parents[1]
ERROR_CHARACTERS = 200  # of a failed tool's last line
# These keep the whole table to about a quarter of an hour. The table marks each time that is of a single run.
SLOW_PEER_SECONDS = 3  # a peer whose process takes longer runs once
OUT_OF_THE_RACE = 1.5  # so does one that takes this many times as long as another peer
SLOW_JOB_SECONDS = 1.5  # and so does a longer job of ours that races nobody


class JobFailed(Exception):
    """A tool's process ended with an error."""


@dataclass(frozen=True, kw_only=True)
class Timing:
    """What a job cost one tool, and the figure that it gave, if any."""

    tool: str
    seconds: float
    process_seconds: float
    peak_megabytes: float
    written_megabytes: float
    value: float | None
    n_runs: int = 1


@dataclass(frozen=True, kw_only=True)
class Race:
    """The median timings of one row. A peer that failed is left out."""

    row: Row
    ours: Timing
    peers: list[Timing]

    @property
    def fastest_peer(self) -> Timing:
        """The peer to hold detmap against. There must be one."""
        return min(self.peers, key=lambda peer: peer.seconds)

    @property
    def speed(self) -> float:
        """Our speed as a multiple of the fastest peer's."""
        return self.fastest_peer.seconds / self.ours.seconds


def run(row: Row, folder: Path, n_runs: int) -> Race:
    """Race a row's tools on the data in a folder. A peer that fails is reported and left out."""
    for name in ("gt.json", "dt.json", *row.needs):
        _warm_the_cache(folder / name)
    peak_with_workers = _peak_with_workers(row, folder) if row.with_memory else 0.0
    ours = [_run_once(row, row.ours, folder)]
    peers: list[list[Timing]] = []
    for tool in row.peers:
        try:
            peers.append([_run_once(row, tool, folder)])
        except JobFailed as failure:
            print(failure, file=sys.stderr)

    repeated = _worth_repeating(peers)
    if peers or ours[0].seconds < SLOW_JOB_SECONDS:
        repeated.insert(0, ours)
    for _ in range(n_runs - 1):
        for timings in repeated:
            timings.append(_run_once(row, timings[0].tool, folder))
    median = _median(ours)
    median = replace(median, peak_megabytes=max(median.peak_megabytes, peak_with_workers))
    return Race(row=row, ours=median, peers=[_median(timings) for timings in peers])


def _warm_the_cache(path: Path) -> None:
    """Read a file or a folder's files, so that the first run does not pay for the disk."""
    for file in path.iterdir() if path.is_dir() else [path]:
        file.read_bytes()


def _worth_repeating(peers: list[list[Timing]]) -> list[list[Timing]]:
    """Choose, by their first runs, the peers that are quick and may be the fastest."""
    least_seconds = min((timings[0].seconds for timings in peers), default=0.0)
    return [
        timings
        for timings in peers
        if timings[0].process_seconds < SLOW_PEER_SECONDS and timings[0].seconds < OUT_OF_THE_RACE * least_seconds
    ]


def _command(row: Row, tool: str, folder: Path) -> list[str]:
    """Make the command that times one tool."""
    arguments = (row.job, tool, str(folder), row.options, row.idle_thread)
    code = f"import sys; sys.path.append({str(SCRIPTS)!r}); from bench import stopwatch; stopwatch.run{arguments!r}"
    return [sys.executable, "-c", code]


def _run_once(row: Row, tool: str, folder: Path) -> Timing:
    """Time one tool in a fresh process and an empty folder."""
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        child = subprocess.run(_command(row, tool, folder), cwd=scratch, capture_output=True, text=True)
        process_seconds = time.perf_counter() - start
        n_bytes = sum(path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file())
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2]
        raise JobFailed(f"{row.name}: {tool} failed: {cause[:ERROR_CHARACTERS]}")
    figures = json.loads(child.stdout.splitlines()[-1])
    if row.whole_process:
        figures["seconds"] = process_seconds
    return Timing(tool=tool, process_seconds=process_seconds, written_megabytes=n_bytes / 1e6, **figures)


def _peak_with_workers(row: Row, folder: Path) -> float:
    """Watch our memory in a run of its own, since watching slows the job. The peers start no other process."""
    with tempfile.TemporaryDirectory() as scratch:
        command = _command(row, row.ours, folder)
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            return process_tree.peak_megabytes(child)


def _median(timings: list[Timing]) -> Timing:
    """Reduce one tool's runs to their median."""
    return replace(
        timings[0],
        seconds=statistics.median(timing.seconds for timing in timings),
        peak_megabytes=statistics.median(timing.peak_megabytes for timing in timings),
        n_runs=len(timings),
    )

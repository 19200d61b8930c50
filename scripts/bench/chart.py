"""The chart in the README."""

from pathlib import Path

from matplotlib.figure import Figure

from bench.race import Race

# The rows to show, with their labels.
LABELS = {
    "files: coco": "COCO-sized files",
    "files, idle thread: coco": "the same, as in a notebook",
    "files: crowded": "crowded scenes",
    "files: many-classes": "1,203 classes",
    "files: masks": "masks",
    "files: keypoints": "keypoints",
    "files: rotated": "rotated boxes",
    "files: lvis": "LVIS",
    "drop-in: coco": "pycocotools drop-in",
    "arrays: coco": "from arrays",
    "hook, batches of 16: coco": "training-loop hook",
    "errors: coco": "error analysis",
    "compare: coco": "compare, 1,000 resamples",
}
WIN_COLOR = "#0072B2"
LOSS_COLOR = "#D55E00"
TICKS = [1, 2, 5, 10, 20, 50]
ROOM_FOR_TEXT = 12  # the axis reaches this multiple of the longest bar


def draw(races: list[Race], path: Path) -> None:
    """Draw one bar for each chosen race that had a peer. Bars start at 1x, so a loss points left."""
    by_name = {race.row.name: race for race in races if race.peers}
    shown = [by_name[name] for name in LABELS if name in by_name]
    if not shown:
        raise SystemExit(f"--chart: none of its rows was raced. They are: {'; '.join(LABELS)}.")
    figure = Figure((8, 4.9), dpi=110, layout="constrained")
    axes = figure.add_subplot()
    for position, race in enumerate(shown):
        color = WIN_COLOR if race.speed >= 1 else LOSS_COLOR
        axes.barh(LABELS[race.row.name], width=race.speed - 1, height=0.65, left=1, color=color, edgecolor=color)
        peer = race.fastest_peer
        axes.annotate(
            f"{race.speed:.1f}x: {race.ours.seconds:.2f} s, {peer.tool} {peer.seconds:.2f} s",
            xy=(max(race.speed, 1), position),
            xytext=(5, 0),
            textcoords="offset points",
            va="center",
            fontsize=9,
        )

    speeds = [race.speed for race in shown]
    axes.axvline(1, color="black", linewidth=1)
    axes.set_title("detmap's speed as a multiple of the fastest peer's")
    axes.set_xscale("log")
    axes.set_xlim(0.8 * min(1, *speeds), ROOM_FOR_TEXT * max(speeds))
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)

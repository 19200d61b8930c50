"""The chart in the README."""

from pathlib import Path

from matplotlib.figure import Figure

SHOWN = {
    "files: coco": "COCO-sized files",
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


def draw(rows: list[dict], path: Path) -> None:
    by_name = {row["name"]: row for row in rows}
    shown = [by_name[name] for name in SHOWN if by_name.get(name, {}).get("peer")]
    figure = Figure((8, 4.6), dpi=110, layout="constrained")
    ax = figure.add_subplot()
    speed = [row["peer"]["job"] / row["ours"]["job"] for row in shown]
    bars = ax.barh([SHOWN[row["name"]] for row in shown], [ratio - 1 for ratio in speed], 0.65, left=1)
    for index, (bar, ratio, row) in enumerate(zip(bars, speed, shown)):
        bar.set_color("#0072B2" if ratio >= 1 else "#D55E00")
        words = f"{ratio:.1f}x: {row['ours']['job']:.2f} s, {row['peer']['tool']} {row['peer']['job']:.2f} s"
        ax.annotate(words, (max(ratio, 1), index), (5, 0), textcoords="offset points", va="center", fontsize=9)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(
        xscale="log",
        xlim=(min(0.8, 0.8 * min(speed)), 12 * max(speed)),
        title="detmap's speed as a multiple of the fastest peer's",
    )
    ax.set_xticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
    ax.minorticks_off()
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)

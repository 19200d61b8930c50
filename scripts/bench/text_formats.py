"""A data set's boxes as lines of text, as XML and as CSV. Each writer takes the path to write, and the source."""

from collections.abc import Iterable
from pathlib import Path

from bench.source import FieldsByStem, Source, all_boxes, write_text
from bench.synthetic import HEIGHT, WIDTH, JsonObject

# Each template makes the text of one box from the fields that `Source` gives.
TEXT_LINE = "{name} {left:.2f} {top:.2f} {right:.2f} {bottom:.2f}"
KITTI_LINE = "{name} 0.00 0 -1.57 {left:.2f} {top:.2f} {right:.2f} {bottom:.2f} 1.50 1.60 3.90 1.00 1.50 20.00 -1.55"
DOTA_LINE = "{left:.2f} {top:.2f} {right:.2f} {top:.2f} {right:.2f} {bottom:.2f} {left:.2f} {bottom:.2f} {name} 0"
VISDRONE_LINE = "{left:.0f},{top:.0f},{width:.0f},{height:.0f},1,4,0,0"  # all are cars, as it has few classes
_YOLO_LINE = "{class_index} {yolo_box[0]:.6f} {yolo_box[1]:.6f} {yolo_box[2]:.6f} {yolo_box[3]:.6f}"
_SAVE_TXT_LINE = _YOLO_LINE + " {score:.5f}"
_BY_CLASS_LINE = "{stem} {score:.5f} {left:.2f} {top:.2f} {right:.2f} {bottom:.2f}"
_TABLE_ROW = "{stem}.jpg,{name},{left:.2f},{top:.2f},{right:.2f},{bottom:.2f}"
_OPEN_IMAGES_ROW = "{stem},{name},{left},{right},{top},{bottom},0"
_CVAT_BOX = '<box label="{name}" xtl="{left:.2f}" ytl="{top:.2f}" xbr="{right:.2f}" ybr="{bottom:.2f}" occluded="0"/>'
_VOC_OBJECT = """\
  <object>
    <name>{name}</name>
    <pose>Unspecified</pose>
    <truncated>0</truncated>
    <difficult>0</difficult>
    <bndbox><xmin>{left:.2f}</xmin><ymin>{top:.2f}</ymin><xmax>{right:.2f}</xmax><ymax>{bottom:.2f}</ymax></bndbox>
  </object>"""
_EDGES = ("left", "top", "right", "bottom")


def label_files(folder: Path, source: Source, *, line: str) -> None:
    """Write one text file of objects for each image."""
    _write_text_files(folder, line, source.objects)


def yolo(folder: Path, source: Source) -> None:
    """Write YOLO's label files, and their data.yaml."""
    _write_text_files(folder, _YOLO_LINE, source.objects)
    write_text(folder / "data.yaml", f"nc: {len(source.names)}\nnames: [{', '.join(source.names)}]\nval: .\n")


def save_txt(folder: Path, source: Source) -> None:
    """Write one file of detections for each image, as Ultralytics does."""
    _write_text_files(folder, _SAVE_TXT_LINE, source.detections)


def by_class(folder: Path, source: Source) -> None:
    """Write one file of detections for each class, as the VOC development kit takes them."""
    boxes = all_boxes(source.detections)
    for name in source.names:
        of_class = [box for box in boxes if box["name"] == name]
        write_text(folder / f"comp4_det_test_{name}.txt", _lines(_BY_CLASS_LINE, of_class))


def voc(folder: Path, source: Source) -> None:
    """Write one Pascal VOC file for each image."""
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth>3</depth></size>"
    for stem, boxes in source.objects.items():
        body = f"  <filename>{stem}.jpg</filename>\n  {size}\n{_lines(_VOC_OBJECT, boxes)}"
        write_text(folder / f"{stem}.xml", f"<annotation>\n{body}</annotation>")


def cvat(path: Path, source: Source) -> None:
    """Write CVAT's one file for all images."""
    labels = "".join(f"<label><name>{name}</name></label>" for name in source.names)
    parts = [f"<annotations><meta><task><labels>{labels}</labels></task></meta>\n"]
    for stem, boxes in source.objects.items():
        parts.append(f'<image id="{int(stem)}" name="{stem}.jpg" width="{WIDTH}" height="{HEIGHT}">\n')
        parts.append(f"{_lines(_CVAT_BOX, boxes)}</image>\n")
    parts.append("</annotations>")
    write_text(path, "".join(parts))


def table(path: Path, source: Source) -> None:
    """Write a plain CSV table in pixels."""
    write_text(path, "filename,class,xmin,ymin,xmax,ymax\n" + _lines(_TABLE_ROW, all_boxes(source.objects)))


def open_images(path: Path, source: Source) -> None:
    """Write a table of Open Images, whose numbers are shares."""
    shares = [box | {edge: round(box[edge] / WIDTH, 6) for edge in _EDGES} for box in all_boxes(source.objects)]
    write_text(path, "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n" + _lines(_OPEN_IMAGES_ROW, shares))


def _lines(template: str, boxes: Iterable[JsonObject]) -> str:
    """Fill in a template for each box."""
    return "".join(template.format(**box) + "\n" for box in boxes)


def _write_text_files(folder: Path, template: str, by_stem: FieldsByStem) -> None:
    """Write one text file for each image."""
    for stem, boxes in by_stem.items():
        write_text(folder / f"{stem}.txt", _lines(template, boxes))

"""The worst images are saved with their shapes, and names in any script can be read on them and on plots."""

import os
import warnings

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image, ImageColor

import detmap
from detmap.formats.support.folders import list_pictures
from detmap.reports.plots import fonts
from detmap.viewer.drawing import BAR_HEIGHT, LONG_SIDE
from detmap.viewer.worst_pictures import FALSE, MISSED

SIDE = 100
GREEN = (0, 128, 0)
OBJECT = [10, 20, 40, 50]
ELSEWHERE = [60, 60, 90, 90]
FAR_LETTER = "\U00013000"  # a hieroglyph; the tests below choose which fonts are installed


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("a.png", "b.png", "c.png"):
        Image.new("RGB", (SIDE, SIDE), GREEN).save(folder / name)
    return folder


def evaluate(name="cat", **options):
    """Image a has one miss, b has a miss and a false positive, and c has no error."""
    truth = detmap.GroundTruth(["a.png", "b.png", "c.png"], [name] * 3, [OBJECT] * 3)
    detections = detmap.Detections(["b.png", "c.png"], [name] * 2, [ELSEWHERE, OBJECT], [0.9, 0.9])
    return detmap.evaluate(truth, detections, score=0.5, **options)


def shows(path, color, x, y):
    """Tell whether a saved picture has a colour within one pixel of a point of its image."""
    scale = LONG_SIDE / SIDE
    window = [(x - 1) * scale, BAR_HEIGHT + (y - 1) * scale, (x + 1) * scale, BAR_HEIGHT + (y + 1) * scale]
    with Image.open(path) as picture:
        values = np.asarray(picture.crop(window), int)
    wanted = ImageColor.getrgb(color) if isinstance(color, str) else color
    return bool((np.abs(values - wanted).max(axis=2) < 30).any())


def test_the_worst_come_first_with_their_boxes_on_their_picture(photos, tmp_path):
    evaluate(images=photos, pictures=tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == ["worst_01_b.jpg", "worst_02_a.jpg"]
    worst = tmp_path / "out" / "worst_01_b.jpg"
    assert shows(worst, FALSE.color, 90, 75)
    assert shows(worst, MISSED.color, 40, 35)
    assert shows(worst, GREEN, 75, 75)
    assert not shows(tmp_path / "out" / "worst_02_a.jpg", FALSE.color, 90, 75)


def triangle():
    return np.tri(SIDE, dtype=bool)


@pytest.mark.parametrize(
    ("iou_type", "shapes", "on_shape", "on_box_only"),
    [
        ("segm", {"boxes": [[0, 0, SIDE, SIDE]], "masks": [triangle()]}, (50, 50), (99, 50)),
        ("segm", {"boxes": [[10, 10, 90, 90]], "masks": [[[10, 10, 90, 90, 10, 90]]]}, (50, 50), (90, 50)),
        ("obb", {"boxes": [[50, 10, 90, 50, 50, 90, 10, 50]], "box_format": "corners"}, (70, 70), (90, 80)),
        ("keypoints", {"boxes": [[10, 10, 90, 90]], "keypoints": [[[50, 50, 2]] * 17]}, (50, 50), (70, 70)),
    ],
)
def test_each_geometry_is_drawn_as_such(iou_type, shapes, on_shape, on_box_only, photos, tmp_path):
    truth = detmap.GroundTruth(["a.png"], ["cat"], **shapes)
    detmap.evaluate(truth, detmap.Detections([], [], [], []), iou_type=iou_type, images=photos, pictures=tmp_path)
    assert shows(tmp_path / "worst_01_a.jpg", MISSED.color, *on_shape)
    assert not shows(tmp_path / "worst_01_a.jpg", MISSED.color, *on_box_only)


def test_any_name_gives_a_file_inside_the_folder(tmp_path):
    names = ["../../up.png", "$\\frac{$ \x1b:" + "é" * 300 + ".png"]
    truth = detmap.GroundTruth(names, ["$x_{$"] * 2, [OBJECT] * 2)
    result = detmap.evaluate(truth, detmap.Detections([], [], [], []))
    with pytest.warns(detmap.DetmapWarning, match="The shapes of 2 images in .* are on a blank frame"):
        result.save_pictures(tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]
    assert sorted(name[9:] for name in os.listdir(tmp_path / "out")) == ["up.jpg", "é" * 75 + ".jpg"]


def test_only_its_own_pictures_are_replaced_and_they_never_join_the_data_set(photos):
    result = evaluate(images=photos)
    namesake = photos / "worst_01_b.jpg"
    Image.new("RGB", (8, 8)).save(namesake)
    with pytest.raises(detmap.InputError, match=r"worst_01_b\.jpg is also an input"):
        result.save_pictures(photos)
    namesake.rename(photos / "worst_03_photo.jpg")

    result.save_pictures(photos)
    result.save_pictures(photos, n_images=1)
    assert sorted(os.listdir(photos)) == ["a.png", "b.png", "c.png", "worst_01_b.jpg", "worst_03_photo.jpg"]
    assert list_pictures(str(photos)) == ["a.png", "b.png", "c.png", "worst_03_photo.jpg"]


@pytest.fixture
def system_fonts(monkeypatch):
    """Leave matplotlib only its default font, and give the list of the system's font files to fill."""
    paths = []
    usual = [font for font in font_manager.fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", usual)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts._cover.cache_clear()
    yield paths
    fonts._cover.cache_clear()


def write_font(path):
    """Write a font whose only letter is `FAR_LETTER`, as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    glyph = pen.glyph()
    builder = FontBuilder(1000, isTTF=True)
    builder.setupGlyphOrder([".notdef", "letter"])
    builder.setupCharacterMap({ord(FAR_LETTER): "letter"})
    builder.setupGlyf({".notdef": glyph, "letter": glyph})
    builder.setupHorizontalMetrics({".notdef": (900, 0), "letter": (900, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangle", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_a_name_is_written_in_an_installed_font_that_has_its_letters(system_fonts, photos, tmp_path):
    system_fonts.append(write_font(tmp_path / "triangle.ttf"))
    result = evaluate(FAR_LETTER, images=photos)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph|No installed font")
        for plot in (result.plot_class_ap, result.plot_pr_curves, result.plot_confusion):
            plot().figure.savefig(tmp_path / "plot.png")
        result.save_pictures(tmp_path, n_images=1)


def test_a_name_that_no_font_can_write_is_reported(system_fonts, photos, tmp_path):
    result = evaluate(FAR_LETTER, images=photos)
    for save in (result.save_plots, result.save_pictures):
        with pytest.warns(detmap.DetmapWarning, match="No installed font has all the letters of 1 name") as caught:
            save(tmp_path)
        assert not [warning for warning in caught if "Glyph" in str(warning.message)]

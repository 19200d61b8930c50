"""Pictures are found, and shown as they were labelled."""

import base64
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from support import SAMPLES, save

import detmap
from detmap.data import Images
from detmap.viewer import pixels
from detmap.viewer.pictures import NoPicture, Pictures, folder_near
from detmap.viewer.thumbnails import make_thumbnails

QUARTER_TURN_CLOCKWISE = 6


def halves(left, right, dtype):
    """Make 60 x 40 pixels with one value in each half."""
    values = np.full((40, 60), left, dtype)
    values[:, 30:] = right
    return values


def pictures_of(folder, names, size=None):
    return Pictures(Images.of_names(names, size and [size] * len(names)), str(folder))


def from_url(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def thumbnail(pictures):
    return from_url(make_thumbnails(pictures, [0], 100_000)[0].url)


def full_size(pictures):
    return Image.open(io.BytesIO(pixels.full_size(pictures, 0).content))


def brightness(picture, *points):
    return [picture.convert("L").getpixel(point) for point in points]


in_both_sizes = pytest.mark.parametrize("show", [thumbnail, full_size])


@in_both_sizes
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("thermal.png", halves(7000, 7400, np.uint16)),
        ("thermal.tif", halves(7000, 7400, np.uint16)),
        ("signed.tif", halves(-1000, 3000, np.int32)),
        ("depth.tif", halves(0.2, 0.3, np.float32)),
        ("plain.tif", halves(0, 255, np.uint8)),
    ],
)
def test_deep_pictures_and_tiffs_are_visible(show, name, values, tmp_path):
    if values.dtype == np.float32:
        values[0, :2] = [np.nan, np.inf]
    Image.fromarray(values).save(tmp_path / name)
    shown = show(pictures_of(tmp_path, [name]))
    assert shown.format in ("JPEG", "PNG")
    assert brightness(shown, (10, 20), (50, 20)) == pytest.approx([0, 255], abs=3)


@in_both_sizes
def test_twelve_bits_of_colour_in_a_16_bit_png_are_visible(show, tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    # Pillow does not write such a file.
    rows = b"".join(b"\0" + row.repeat(3).tobytes() for row in halves(0, 4095, ">u2"))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60, 40, 16, 2, 0, 0, 0))
    save(tmp_path / "a.png", b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))
    assert brightness(show(pictures_of(tmp_path, ["a.png"])), (10, 20), (50, 20)) == pytest.approx([0, 255], abs=3)


@in_both_sizes
@pytest.mark.parametrize(
    ("stated", "size", "bright_point"),
    [((60, 40), (60, 40), (50, 10)), ((40, 60), (40, 60), (10, 50)), (None, (40, 60), (10, 50))],
)
def test_a_jpeg_is_turned_only_if_it_was_labelled_so(show, stated, size, bright_point, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = QUARTER_TURN_CLOCKWISE
    Image.fromarray(halves(0, 255, np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    shown = show(pictures_of(tmp_path, ["a.jpg"], stated))
    assert shown.size == size
    assert not shown.getexif()  # or a browser would turn it again
    assert brightness(shown, (10, 10), bright_point) == pytest.approx([0, 255], abs=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_exif_orientation_is_turned_as_pillow_turns_it(orientation, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3)).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as original:
        assert np.array_equal(full_size(pictures_of(tmp_path, ["a.png"])), ImageOps.exif_transpose(original))


@pytest.mark.parametrize("max_bytes", [100, 4_000, 40_000])
def test_thumbnails_fit_their_budget(max_bytes, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    names = ["a.jpg", "b.jpg", "absent.jpg"]
    for name in names[:2]:
        Image.fromarray(noise).save(tmp_path / name)
    made = list(filter(None, make_thumbnails(pictures_of(tmp_path, names), [0, 1, 2], max_bytes)))
    assert sum(len(thumbnail.url) for thumbnail in made) <= max_bytes
    assert [thumbnail.original_size for thumbnail in made] == ([(400, 300)] * 2 if max_bytes > 100 else [])


def test_links_are_followed_out_of_a_named_folder_only_and_names_never_lead_out(tmp_path):
    store = tmp_path / "store"
    folder = tmp_path / "images"
    for made in (store, folder):
        made.mkdir()
    for path in (store / "a.jpg", store / "b.jpg", tmp_path / "private.jpg", folder / "own.jpg"):
        Image.new("RGB", (8, 8)).save(path)
    (folder / "link.jpg").symlink_to(store / "a.jpg")
    (folder / "part").symlink_to(store)
    images = Images.of_names(["link.jpg", "part/b.jpg", "own.jpg", "../private.jpg", str(tmp_path / "private.jpg")])

    assert Pictures(images, str(folder)).has_file.tolist() == [True, True, True, False, False]
    unnamed = Pictures(images.replace(folder=str(folder)), None)
    assert unnamed.has_file.tolist() == [False, False, True, False, False]
    assert "link.jpg is linked to a file outside its folder" in unnamed.problem

    save(tmp_path / "truth.csv", "image,class,x1,y1,x2,y2\nlink.jpg,cat,0,0,4,4\n")
    result = detmap.evaluate(tmp_path / "truth.csv", detmap.Detections([], [], [], []))
    assert folder_near(result._truth()) is None


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (["a.jpg", "b.png"], None),
        ([], "{} holds no pictures. Check that it is the right folder."),
        (["x.jpg"], "{} holds 1 picture, such as 'x.jpg', but none that the labels name, such as 'a.jpg'. Check that it is the right folder."),
        (["a.jpg"], "No picture for 1 of 2 images. 'b.jpg' is not in {}."),
        (["train/a.jpg", "val/a.jpg"], "No picture can be shown. 'a.jpg' could be any of 2 pictures in {}. Name the right subfolder."),
    ],
)  # fmt: skip
def test_missing_pictures_are_put_down_to_their_cause(files, problem, tmp_path):
    for file in files:
        save(tmp_path / file, b"")
    assert pictures_of(tmp_path, ["a.jpg", "b.jpg"]).problem == (problem and problem.format(tmp_path))


def test_a_report_warns_of_a_wrong_folder_and_does_not_ask_for_one(tmp_path):
    with pytest.warns(detmap.DetmapWarning, match="holds no pictures"):
        detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", images=tmp_path, report=tmp_path / "a.html")
    assert "holds no pictures" in (tmp_path / "a.html").read_text()


def test_sizes_that_the_labels_lack_are_read_from_the_pictures(tmp_path):
    Image.new("RGB", (60, 40)).save(tmp_path / "b.png")
    assert pictures_of(tmp_path, ["a.png", "b.png"]).unstated_sizes() == {1: [60, 40]}
    assert pictures_of(tmp_path, ["a.png", "b.png"], (6, 4)).unstated_sizes() == {}


def test_a_broken_link_and_a_damaged_file_are_named(tmp_path):
    (tmp_path / "a.jpg").symlink_to(tmp_path / "unmounted" / "a.jpg")
    save(tmp_path / "b.jpg", "no picture")
    pictures = pictures_of(tmp_path, ["a.jpg", "b.jpg"])
    assert "unmounted/a.jpg, which is not there" in pictures.problem
    with pytest.raises(NoPicture, match=r"b\.jpg: it is damaged"):
        pixels.full_size(pictures, 1)
    assert make_thumbnails(pictures, [0, 1], 100_000) == [None, None]
    assert "1 picture cannot be decoded" in pictures.problem

"""XML that is parsed in pieces reads as if each file were parsed by itself, and whole."""

import pytest
from support import save
from support.inner_rows import truth_rows

import detmap
from detmap import InputError
from detmap.formats.support import xml_pieces

N_IMAGES = 12


def voc_object(name="cat", extra="", right=9):
    box = f"<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>{right}</xmax><ymax>8</ymax></bndbox>"
    return f"<object><name>{name}</name>{extra}{box}</object>"


def annotation(*objects):
    return f"<annotation>{''.join(objects)}</annotation>"


def save_voc(folder, documents):
    for name, document in zip("abcdef", documents):
        save(folder / f"{name}.xml", document)
    return folder


def declared(encoding, document):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{document}'.encode(encoding)


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_each_voc_file_keeps_its_encoding(encoding, tmp_path):
    # In Latin-1, the first name has the bytes that the second has in UTF-8.
    documents = [declared(encoding, annotation(voc_object("Ã©"))), "\ufeff" + annotation(voc_object("é"))]
    truth = truth_rows(save_voc(tmp_path, documents))
    assert [truth.classes.keys[label] for label in truth.label] == ["Ã©", "é"]


@pytest.mark.parametrize(
    "faulty",
    [
        [f"<annotation>{voc_object()}", "</annotation>"],
        ["<annotation><!--", "--></annotation>"],
        [annotation() + annotation(), "<!-- no root -->"],
        [annotation() + "text", annotation()],
        [annotation(voc_object("&undeclared;")), annotation()],
    ],
)
def test_a_malformed_voc_file_is_not_mended_by_the_next(faulty, tmp_path):
    with pytest.raises(InputError, match=r"b\.xml: malformed or truncated XML"):
        truth_rows(save_voc(tmp_path, [annotation(voc_object()), *faulty]))


def test_entities_are_refused_among_sound_voc_files(tmp_path):
    with_entity = '<!DOCTYPE annotation [<!ENTITY c "cat">]>' + annotation(voc_object("&c;"))
    with pytest.raises(InputError, match=r"b\.xml: it declares XML entities"):
        truth_rows(save_voc(tmp_path, [annotation(voc_object()), with_entity]))


def test_voc_fields_stay_with_their_objects(tmp_path):
    turned = "<robndbox><cx>50</cx><cy>50</cy><w>20</w><h>10</h><angle>0</angle></robndbox>"
    documents = [
        annotation(voc_object(extra="<deleted>1</deleted>"), voc_object(extra="<pose>Left</pose>")),
        annotation(),
        annotation(f"<object><name>cat</name>{turned}</object>", voc_object(extra="<difficult>1</difficult>", right=7)),
    ]
    truth = truth_rows(save_voc(tmp_path, documents))
    assert truth.image.tolist() == [0, 2, 2]
    assert truth.boxes.tolist() == [[1, 2, 9, 8], [40, 45, 60, 55], [1, 2, 7, 8]]
    assert truth.flags.astype(bool).tolist() == [False, False, True]
    assert truth.attributes.to_records() == [{"pose": "Left"}, {}, {"difficult": 1}]


def test_a_deleted_voc_object_still_counts_in_the_place_of_a_fault(tmp_path):
    objects = [voc_object(extra="<deleted>1</deleted>", right="wide"), voc_object(right="wide")]
    with pytest.raises(InputError, match=r"b\.xml: object 2: <bndbox><xmax>: 'wide' is not a number"):
        truth_rows(save_voc(tmp_path, [annotation(voc_object()), annotation(*objects)]))


def test_an_inverted_voc_detection_is_refused(tmp_path):
    scored = voc_object(extra="<score>0.5</score>", right=0)
    with pytest.raises(InputError, match=r"a\.xml: object 1: its <bndbox> has a negative width"):
        detmap.read_detections(save_voc(tmp_path, [annotation(scored)]))


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut a file at every chance."""
    monkeypatch.setattr(xml_pieces, "_BLOCK_BYTES", 1)


def cvat_text(between=""):
    """Write an export in which image i has three lines. Its box is on line 4 + 3 i, and ends at x = 10 + i."""
    images = [
        f'<image name="é{index:02d}.jpg" subset="{"Train" if index < 9 else "Test"}">\n'
        f'<box label="cat" xtl="0" ytl="0" xbr="{10 + index}" ybr="5"><attribute name="n">{index}</attribute></box>\n'
        f"</image>{between}\n"
        for index in range(N_IMAGES)
    ]
    return (
        f"<annotations>\n<meta><labels><label><name>dog</name></label></labels></meta>\n{''.join(images)}</annotations>"
    )


@pytest.mark.parametrize(
    "content",
    [
        cvat_text(),
        cvat_text(between='<!-- </image> <image name="gone.jpg"> -->'),
        declared("ISO-8859-1", cvat_text()),
        declared("UTF-16", cvat_text()),
    ],
    ids=["plain", "cut in a comment", "Latin-1", "UTF-16"],
)
def test_cvat_blocks_join(content, small_blocks, tmp_path):
    truth = truth_rows(save(tmp_path / "cvat.xml", content))
    assert truth.images.keys == [f"é{index:02d}.jpg" for index in range(N_IMAGES)]
    assert truth.image.tolist() == list(range(N_IMAGES))
    assert truth.boxes[:, 2].tolist() == list(range(10, 10 + N_IMAGES))
    assert truth.attributes.values_of("n").tolist() == list(range(N_IMAGES))
    assert truth.classes.keys == ["cat", "dog"]


def test_a_cvat_subset_is_chosen_among_all_blocks(small_blocks, tmp_path):
    truth = truth_rows(save(tmp_path / "cvat.xml", cvat_text()), split="test")
    assert truth.image.tolist() == [0, 1, 2]
    assert truth.boxes[:, 2].tolist() == [19, 20, 21]


@pytest.mark.parametrize(
    ("sound", "faulty", "error"),
    [
        ('xbr="20"', 'xbr="wide"', "line 34: <box>: could not convert"),
        ('xbr="20"', "", "line 34: <box>: it has no 'xbr'"),
        ('xbr="20"', 'xbr="1e20"', "line 34.*beyond 1e15"),
        ('xbr="20"', "xbr=20", "malformed or truncated XML.*line 34"),
        ("</annotations>", "", "malformed or truncated XML"),
        ("</annotations>", '<track label="cat"/></annotations>', "both images and tracks"),
        ("é11", "é10", "duplicate image name"),
    ],
)
def test_faults_in_a_later_cvat_block(sound, faulty, error, small_blocks, tmp_path):
    with pytest.raises(InputError, match=error):
        truth_rows(save(tmp_path / "cvat.xml", cvat_text().replace(sound, faulty)))


def test_blank_lines_before_a_cvat_export_count(small_blocks, tmp_path):
    text = "\n\n" + cvat_text().replace('xbr="20"', "")
    with pytest.raises(InputError, match="line 36: <box>"):
        truth_rows(save(tmp_path / "cvat.xml", text))

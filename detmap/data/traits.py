"""Describe what a format says about its inputs, so that no other module needs to know the format's name."""

from detmap._base.records import Record


class FormatTraits(Record, frozen=True, kw_only=True):
    """The facts that hold for every input of one format.

    Attributes:
        name: what the summary and the JSON result call the format. It is for showing, not for testing.
        from_caller: whether the rows came from a program's arrays, so that there is no file and no flag to speak of.
        lists_all_images: whether an image without objects still has its file or entry.
        classes_are_ids: whether a class such as 7 is always an id. Elsewhere it can be a name.
        classes_count_from_zero: whether a class id is a position in the list of names.
        names_belong_to_ids: whether the file itself pairs each class id with its name, so that no id is in doubt.
        is_result_list: whether the input is a bare list of detections, with no list of images or classes.
        defined_box_format: the box format that the format prescribes for numbers that could be read in others.
        usual_protocol: the protocol of the benchmark that the format belongs to, if that is not COCO's.
        has_image_labels_beside: whether files of image-level labels and of a class hierarchy may lie beside it.
        only_rotated_boxes: whether every row is a rotated box, so that the rows are the same in every geometry.
    """

    name: str
    from_caller: bool = False
    lists_all_images: bool = False
    classes_are_ids: bool = False
    classes_count_from_zero: bool = False
    names_belong_to_ids: bool = False
    is_result_list: bool = False
    defined_box_format: str | None = None
    usual_protocol: str | None = None
    has_image_labels_beside: bool = False
    only_rotated_boxes: bool = False


FROM_CALLER = FormatTraits(name="columns", from_caller=True, classes_are_ids=True)

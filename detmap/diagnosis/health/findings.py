"""What a check of label health returns, and how it says where a fault stands."""

from collections.abc import Callable, Sequence

from detmap._base.arrays import Ints
from detmap._phrasing import for_the_caller
from detmap.data import Rows
from detmap.metrics.schema import Finding, FindingPlace, Place, SkippedChecks

MAX_PLACES = 1_000  # of one finding: more are a fault of the tool that wrote the labels, and are not mended by hand

Outcome = Finding | SkippedChecks


def finding(code: str, message: str, faulty: Ints, locate: Callable[[int], FindingPlace]) -> list[Outcome]:
    """Make the finding for some faulty rows or images, if there are any. `locate` gives the place of one."""
    if not len(faulty):
        return []
    places = [locate(index) for index in faulty[:MAX_PLACES].tolist()]
    return [Finding(code=code, count=len(faulty), message=for_the_caller(message), places=places)]


def skipped(codes: Sequence[str], reason: str) -> list[Outcome]:
    """Say that the checks with these codes could not run, or not on everything, and why."""
    return [SkippedChecks(codes=list(codes), reason=for_the_caller(reason))]


def place_of_row(rows: Rows, index: int) -> Place:
    """Say in which file a row stands, as which record or line, and on which image."""
    source = rows.source
    input_row = index if rows.row is None else int(rows.row[index])
    file = source.name
    number = input_row + 1
    if source.locations is not None:
        file_index, number = source.locations[input_row].tolist()
        file = source.files[file_index]
    return Place(file=file, record=source.noun, number=number, image=rows.images.title(int(rows.image[index])))


def place_of_image(file: str, image: str) -> Place:
    """Give the place of a fault that concerns a whole image."""
    return Place(file=file, record=None, number=None, image=image)


def with_detail(place: Place, detail: str, others: Sequence[Place] = ()) -> FindingPlace:
    """Add to a place what is wrong there, and the places of what it repeats."""
    return FindingPlace(**place, detail=detail, others=list(others))

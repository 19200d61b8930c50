"""``COCO``, which builds pycocotools' dicts only when someone reads them."""

import copy
import io
import json
import os
import time
from contextlib import redirect_stdout
from types import SimpleNamespace
from typing import Any

import numpy as np
from pycocotools.coco import COCO as Reference

from detmap.compat.sources import Results, TruthFile
from detmap.data.ids import encode
from detmap.errors import InputError

_INDEXED = "creating index...\nindex created!"
_LAZY = ("dataset", "anns", "imgToAnns", "catToImgs", "imgs", "cats")


class COCO(Reference):  # type: ignore[misc]
    """As ``pycocotools.coco.COCO``.

    While `source` is set, the annotations exist only as columns, and ``_header`` holds the rest of ``dataset``.
    """

    source: TruthFile | Results | None = None
    _header: dict[str, Any]

    def __init__(self, annotation_file: Any = None) -> None:
        start, source = time.time(), None
        if annotation_file is not None and type(self).createIndex is Reference.createIndex:
            source = _try(TruthFile, annotation_file)
        if source is None:
            super().__init__(annotation_file)
            return
        self._header, self.source = {name: json.loads(raw) for name, raw in source.sections.items()}, source
        print(f"loading annotations into memory...\nDone (t={time.time() - start:0.2f}s)", _INDEXED, sep="\n")

    def __getattr__(self, name: str) -> Any:
        if name not in _LAZY or self.source is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name in ("imgs", "cats"):
            self.__dict__[name] = {
                record["id"]: record for record in self._header["images" if name == "imgs" else "categories"]
            }
        else:
            self._build_dicts()
        return self.__dict__[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _LAZY and self.source is not None:
            self._build_dicts()
        super().__setattr__(name, value)

    def __copy__(self) -> "COCO":
        if self.source is not None:  # a shallow copy shares the dicts, so they must exist
            self._build_dicts()
        twin: COCO = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _build_dicts(self) -> None:
        assert self.source is not None
        with redirect_stdout(io.StringIO()):  # these lines were printed when they were due
            if isinstance(self.source, TruthFile):
                built = Reference()
                built.dataset = self._header | {"annotations": self.source.annotations()}
                built.createIndex()
            else:
                ids = [image["id"] for image in self._header["images"]]
                truth = SimpleNamespace(dataset=self._header, getImgIds=lambda: ids, loadNumpyAnnotations=None)
                built = Reference.loadRes(truth, self.source.annotations())
        self.source = None
        self.__dict__.update({name: getattr(built, name) for name in _LAZY if name not in self.__dict__})

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> Any:
        return Reference.getCatIds(SimpleNamespace(dataset=_header_of(self)), catNms, supNms, catIds)

    def loadRes(self, resFile: Any) -> "COCO":
        """As in pycocotools; `self` may be one of its own objects, and `resFile` may be a ``Path``."""
        start, header, results = time.time(), _header_of(self), COCO()
        resFile = os.fspath(resFile) if isinstance(resFile, os.PathLike) else resFile
        source = _try(Results, resFile) if "categories" in header else None
        if source is None or not len(source.table["image"].values):
            results.__dict__.update(vars(Reference.loadRes(self, resFile)))
            return results
        print("Loading and preparing results...")
        if isinstance(resFile, np.ndarray):
            print("Converting ndarray to lists...", resFile.shape, sep="\n")
            print("\n".join(f"{done}/{len(resFile)}" for done in range(0, len(resFile), 1_000_000)))
        if not set(encode(source.table["image"], "image_id", lambda key: key)[1]) <= set(self.getImgIds()):
            raise AssertionError("Results do not correspond to current coco set")
        results.__dict__.clear()
        info, categories = copy.deepcopy((header.get("info", {}), header["categories"]))
        results._header, results.source = (
            {"info": info, "images": list(header["images"]), "categories": categories},
            source,
        )
        print(f"DONE (t={time.time() - start:0.2f}s)", _INDEXED, sep="\n")
        return results


def _header_of(coco: Any) -> Any:
    return coco._header if getattr(coco, "source", None) else coco.dataset


def _try(kind: Any, given: Any) -> Any:
    """A source, or None for input that pycocotools should take, or refuse, in its own way."""
    try:
        if isinstance(given, np.ndarray) and given.shape[1:] != (7,):
            return None
        return kind(os.fspath(given) if isinstance(given, os.PathLike) else given)
    except (InputError, OSError, LookupError, TypeError, AttributeError, UnicodeDecodeError):
        return None

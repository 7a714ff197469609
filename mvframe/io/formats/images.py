"""A folder of images, with a subfolder per class, as one view per descriptor."""

from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np
from tqdm import tqdm

from mvframe.io.extras import require_extra
from mvframe.io.guessing.text import to_labels, to_text
from mvframe.io.records import Contents, Table
from mvframe.io.source import Source

_SUFFIXES = {".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def find_images(folder: Path) -> list[Path]:
    """Return the images' paths, relative to the folder and sorted, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in paths if not any(part.startswith(".") for part in path.parts))


@attrs.frozen
class Images:
    """A folder of images with a subfolder per class, as six descriptors."""

    suffixes: ClassVar = ("/",)

    def read(self, source: Source) -> Contents:
        folder = source.path
        if not (paths := find_images(folder)):
            raise ValueError(f"{folder} holds no images. Tables in a folder are read if it is the only path.")
        require_extra("skimage", "images")
        from mvframe.images.descriptors import DESCRIPTORS, load_image

        rows: dict[str, list[np.ndarray]] = {name: [] for name in source.choose(DESCRIPTORS)}
        for path in tqdm(paths, desc="Describing images", unit="image", leave=False, delay=1, disable=None):
            image = load_image(folder / path)
            for name, described in rows.items():
                described.append(DESCRIPTORS[name](image).astype(np.float32))

        ids = to_text([path.as_posix() for path in paths])
        tables = [Table(name=name, values=np.stack(x), ids=ids) for name, x in rows.items()]
        classes = [path.parts[0] if len(path.parts) > 1 else None for path in paths]
        if any(classes) and source.request.labels is None:
            tables.append(Table.of_labels("the subfolders' names", to_labels(classes), ids))
        note = f"{folder.name}: described {len(paths)} images; the ids are their paths in the folder."
        return Contents(tables=tables, notes=[note])

"""A folder of images, with a subfolder per class, as one view per descriptor."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from mvframe.io.cells import to_labels, to_text
from mvframe.io.extras import require
from mvframe.io.records import Request, Table

_SUFFIXES = {".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def find_images(folder: Path) -> list[Path]:
    """Return the images' paths, relative to the folder and sorted, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in paths if not any(part.startswith(".") for part in path.parts))


def read_images(folder: Path, request: Request) -> list[Table]:
    paths = find_images(folder)
    if not paths:
        raise ValueError(f"{folder} holds no images. Tables in a folder are read if it is the only path.")
    require("skimage", "images")
    from mvframe.images.descriptors import DESCRIPTORS, load_image

    rows: dict[str, list[np.ndarray]] = {
        name: [] for name in request.choose(DESCRIPTORS, "A folder of images")
    }
    for path in tqdm(paths, desc="Describing images", unit="image", leave=False, delay=1, disable=None):
        image = load_image(folder / path)
        for name, described in rows.items():
            described.append(DESCRIPTORS[name](image).astype(np.float32))
    request.note(f"{folder.name}: described {len(paths)} images; the ids are their paths in the folder.")

    ids = to_text([path.as_posix() for path in paths])
    tables = [Table(name=name, values=np.stack(x), ids=ids, rows_are="settled") for name, x in rows.items()]
    classes = [path.parts[0] if len(path.parts) > 1 else None for path in paths]
    if any(classes) and request.labels is None:
        tables.append(Table.of_labels("the subfolders' names", to_labels(classes), ids))
    return tables

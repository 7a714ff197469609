"""A folder of images, with a subfolder per class, as the six descriptors of the KMSA paper."""

from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np

from mvframe.plugin import Contents, Source, Table, require_extra, to_labels

_SUFFIXES = {".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def _find_images(folder: Path) -> list[Path]:
    """Return the images' paths, relative to the folder and sorted, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in paths if not any(part.startswith(".") for part in path.parts))


@attrs.frozen
class Images:
    """A folder of images with a subfolder per class, as six descriptors."""

    suffixes: ClassVar = ("/",)
    is_last_resort: ClassVar = True  # the folders of other formats hold pictures too

    def recognises(self, source: Source) -> bool:
        return bool(_find_images(source.path))

    def read(self, source: Source) -> Contents:
        folder = source.path
        if not (paths := _find_images(folder)):
            raise ValueError(f"{folder} holds no images.")
        require_extra("skimage", "images")
        from tqdm import tqdm

        from mvframe_datasets.descriptors import DESCRIPTORS, load_image

        rows: dict[str, list[np.ndarray]] = {name: [] for name in source.choose(DESCRIPTORS)}
        for path in tqdm(paths, desc="Describing images", unit="image", leave=False, delay=1, disable=None):
            image = load_image(folder / path)
            for name, described in rows.items():
                described.append(DESCRIPTORS[name](image).astype(np.float32))

        ids = [path.as_posix() for path in paths]
        tables = [Table(name=name, values=np.stack(x), ids=ids) for name, x in rows.items()]
        classes = [path.parts[0] if len(path.parts) > 1 else None for path in paths]
        if any(classes) and source.request.labels is None:
            tables.append(Table.of_labels("the subfolders' names", to_labels(classes), tables[0].ids))
        note = f"{folder.name}: described {len(paths)} images; the ids are their paths in the folder."
        return Contents(tables=tables, notes=[note])

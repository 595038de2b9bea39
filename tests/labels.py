"""Labelled folders for the tests, written from a table of file names."""

import json
import zlib

import cv2
import numpy as np
from PIL import Image

from station.datasets.reading.labelled_folder import read_labelled_folder

WIDTH, HEIGHT = 64, 48
PHOTO = object()
SQUARE = [[10, 8], [30, 8], [30, 20], [10, 20]]
BOX = (10, 8, 20, 12)


def photo(name="", width=WIDTH, height=HEIGHT):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (height, width), np.uint8)


def mask(*patches, dtype=np.uint8):
    """Patches as a box and a value."""
    pixels = np.zeros((HEIGHT, WIDTH, *np.shape(patches[0][1] if patches else 0)), dtype)
    for (x, y, width, height), value in patches:
        pixels[y : y + height, x : x + width] = value
    return pixels


MASK, EMPTY = mask((BOX, 255)), mask()


def shape(label="pit", points=SQUARE, shape_type="polygon", **more):
    return {"label": label, "points": points, "shape_type": shape_type, **more}


def labelme(*shapes, **more):
    return {"shapes": list(shapes), "imageWidth": WIDTH, "imageHeight": HEIGHT, **more}


def coco(files, *annotations, names=("pit",)):
    return {
        "images": [{"id": n, "file_name": file, "width": WIDTH, "height": HEIGHT} for n, file in enumerate(files)],
        "annotations": [{"image_id": 0, "category_id": 1, **annotation} for annotation in annotations],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
    }


def voc(name="pit", body="<bndbox><xmin>10</xmin><ymin>8</ymin><xmax>30</xmax><ymax>20.0</ymax></bndbox>", width=WIDTH):
    size = f"<size><width>{width}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>{size}<object><name>{name}</name>{body}</object></annotation>"


def yolo(number=0):
    return f"{number} {20 / WIDTH} {14 / HEIGHT} {20 / WIDTH} {12 / HEIGHT}\n"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = photo(name) if content is PHOTO else content
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, np.ndarray):
            path.write_bytes(cv2.imencode(path.suffix, content)[1].tobytes())
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder


def read(folder, files, **options):
    return read_labelled_folder(write(folder, files), **options)


def labels_of(labelled):
    """Each photograph's label by its path, with None for an unlabelled one."""
    assert labelled.problems == []
    found = {sample.image: sample.label for sample in labelled.samples} | dict.fromkeys(labelled.unlabelled)
    return {image.relative_to(labelled.folder).as_posix(): label for image, label in found.items()}


def marks_of(labelled):
    assert labelled.problems == []
    return sorted((mark.kind, mark.box) for sample in labelled.samples for mark in sample.marks)

"""The figures of which a picture has one for each port."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from bokeh import models

from kafflow.native import Array
from kafflow.view.figures.lanes import Lane, Picture
from kafflow.view.figures.panel import Columns, Panel

_IMAGE_COLUMNS = "image", "x", "y", "dw", "dh"


class PortPanel(Panel):
    """One of a picture's figures, where each of its ports has its own."""

    def __init__(self, picture: Picture, index: int = 0) -> None:
        self._index = index
        super().__init__(picture)
        self.title += f": {label}" if (label := self.lane(picture).label) else ""

    @classmethod
    def all_for(cls, picture: Picture) -> Iterator[Self]:
        """One for each port."""
        return (cls(picture, index) for index in range(len(picture.lanes())))

    def lane(self, picture: Picture) -> Lane:
        """This figure's port."""
        return picture.lanes()[self._index]


class ImagePanel(PortPanel):
    """A figure that one image of bytes fills."""

    def add_image(self, palette: Sequence[str]) -> None:
        """Draw it, with no grid. The axes must be there."""
        self.figure.update(y_range=models.DataRange1d(range_padding=0), center=[])
        shades = models.LinearColorMapper(palette=palette, low=0, high=255)
        place = {name: name for name in _IMAGE_COLUMNS}
        self.add("image", models.Image(color_mapper=shades, **place))

    @property
    def is_empty(self) -> bool:
        """Whether it has no image."""
        return not self._sources["image"].data["image"]


def image_data(
    image: Array | None, x: float, y: float, width: float, height: float
) -> Mapping[str, Columns]:
    """The data of an `ImagePanel`, from its lower left corner."""
    cells = zip(_IMAGE_COLUMNS, (image, x, y, width, height), strict=True)
    return {"image": {name: [] if image is None else [cell] for name, cell in cells}}

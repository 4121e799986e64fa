"""The recent past of what one loudspeaker was given."""

from kafflow.echo.layout import HISTORY, OVERLAP, Layout
from kafflow.echo.loudspeaker import Loudspeaker
from kafflow.echo.transform import Transform
from kafflow.native import Remembered, Struct, compiled, inlined
from kafflow.native.tiles import LANES, ComplexTiles, Tiles


class Reference(Struct):
    """Rings of hops and of spectra, so that a change of delay is only a change of index."""

    loudspeaker: Loudspeaker
    transform: Transform
    hops: Remembered[Tiles]
    spectra: Remembered[ComplexTiles]
    frame: Tiles

    def __init__(self, layout: Layout) -> None:
        self.loudspeaker, self.transform = Loudspeaker(layout), Transform(layout)
        self.hops = Tiles.zeros(HISTORY, layout.hop // LANES)
        self.spectra = ComplexTiles.zeros(HISTORY, layout.tiles)
        self.frame = Tiles.zeros(layout.frame // LANES)

    @compiled
    def push(self, hop: Tiles, number: int) -> None:
        """Store the hop that ends frame `number`, and that frame's spectrum."""
        stored = self.hops[number % HISTORY]
        for i in range(len(hop)):
            stored[i] = hop[i]
        self.loudspeaker.follow(hop)
        self._gather(number)
        self.transform.apply(self.frame, self.spectra[number % HISTORY])

    @inlined
    def distort(self, number: int) -> None:
        """Replace a frame's spectrum with that of what the loudspeaker made of it."""
        self._gather(number)
        self.loudspeaker.play(self.frame, number, self.spectra[number % HISTORY])

    @compiled
    def _gather(self, number: int) -> None:
        for part in range(OVERLAP):
            hop = self.hops[(number + 1 - OVERLAP + part) % HISTORY]
            for i in range(len(hop)):
                self.frame[part * len(hop) + i] = hop[i]

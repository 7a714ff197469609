"""What the views are asked to agree on."""

import attrs
import numpy as np

from mvframe.plugin import Array, Pair


@attrs.frozen(kw_only=True)
class Embeddings:
    """Asks the views' embeddings F W to span the same directions among the samples."""

    def couple(self, pair: Pair, /) -> Array:
        return pair.cross


@attrs.frozen(kw_only=True)
class Coefficients:
    """Asks the same of the kernel coefficients F (F'F)^-1 W, as the KMSA paper does."""

    def couple(self, pair: Pair, /) -> Array:
        return np.linalg.solve(pair.left, np.linalg.solve(pair.right, pair.cross.T).T)


@attrs.frozen(kw_only=True)
class NoFusion:
    """Solves each view on its own; the views meet only in the consensus."""

    def couple(self, pair: Pair, /) -> None:
        return None

"""What is said and written about factors."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import attrs
import h5py
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm

from mvframe.numerics import chunks, dense
from mvframe.tasks import Embed, Run, Section, as_csv, counted, figure, listed, long_table, sections, table
from mvframe_factors.estimator import Factors

_LEADING_FEATURES = 5  # as many as a reader takes in at a glance
_BELONGS = 0.1  # of a factor's share in its best view, from which it also belongs to another
_FOLLOWS_DEPTH = 0.7  # a correlation that leaves less than half of a factor to anything else


@attrs.frozen(kw_only=True)
class FindFactors(Embed):
    """Describes the views by a few factors, each with its views and its features."""

    base: ClassVar[type[Factors]] = Factors
    files: ClassVar[tuple[str, ...]] = ("loadings", "mofa")

    loadings: Path | None = None
    mofa: Path | None = None

    def headline(self, run: Run) -> tuple[str, str]:
        found = counted(_shares(run.model).shape[1], "factor")
        return f"Factors of {counted(len(run.views), 'sample')}", f"found {found}"

    def summary(self, run: Run) -> Iterator[Section | None]:
        if _shares(run.model).empty:
            yield Section("", "", [], "No factors: the features vary together no more than noise does.")
            return
        yield _variance(run.model)
        yield _depth(run)
        yield sections.associations(run)
        yield from super().summary(run)

    def details(self, run: Run) -> Iterable[Section | None]:
        return () if _shares(run.model).empty else (_features(run.model), sections.sample_map(run))

    def write(self, run: Run, field: str, path: Path) -> None:
        if field == "loadings":
            path.write_bytes(as_csv(_loadings(run.model).reset_index()))
        else:
            _write_mofa(run, path)


def _shares(model: Any) -> pd.DataFrame:
    """The variance explained by each factor that is not empty."""
    shares = model.variance_explained_.drop(columns="together")
    return shares.loc[:, shares.any()]


def _loadings(model: Any) -> pd.DataFrame:
    return pd.concat(model.loadings_, names=["view", "feature"])


def _variance(model: Any) -> Section:
    shares, together = _shares(model), model.variance_explained_["together"]
    each = listed([f"{share:.0%} of {view}" for view, share in together.items()], len(together))
    finding = f"The variance explained by {counted(shares.shape[1], 'factor')}: {each}."
    if model.n_components == "auto" and shares.shape[1] == model.max_components:
        finding += " The data may hold more: raise max_components to look."
    listing = (100 * shares.T).rename_axis("factor").reset_index(allow_duplicates=True)
    caption = "The percentage of each view's variance that a factor explains."
    picture = figure(
        partial(_draw_shares, shares), "variance-explained", caption, 8, 1.6 + 0.35 * len(shares)
    )
    guide = "A factor belongs to the views in which it explains variance, in percent. Its sign is arbitrary."
    parts = [picture, table(listing, "variance-explained", decimals=1)]
    return Section("Variance explained", guide, parts, finding, ["In percent:", listing.round(1)])


def _draw_shares(shares: pd.DataFrame, ax: Any) -> Any:
    stretched = PowerNorm(0.5, vmin=0)  # shows weak factors
    image = ax.imshow(100 * shares, cmap="Blues", aspect="auto", norm=stretched)
    ax.figure.colorbar(image, ax=ax, label="%")
    ax.set_xticks(range(shares.shape[1]), shares.columns, rotation=90)
    ax.set_yticks(range(len(shares)), shares.index, parse_math=False)
    return ax


def _depth(run: Run) -> Section | None:
    """Scaling cannot take all of the sequencing depth out of low counts."""
    notices = []
    for v, (name, scaling) in enumerate(zip(run.model.view_names_, run.model.scaling_, strict=True)):
        if scaling in ("tfidf", "lognorm", "clr") and (has := run.sample.present[:, v]).sum() > 2:
            x, points = run.sample.arrays[v], run.points[_shares(run.model).columns][has]
            totals = np.concatenate([np.nansum(dense(x[cut]), axis=1) for cut in chunks(*x.shape)])[has]
            ranks = pd.Series(totals, points.index).rank()
            found = points.rank().corrwith(ranks).abs() if ranks.std() else pd.Series(dtype=float)
            notices += [
                f"{factor} follows the samples' totals in {name} (correlation {value:.2f})."
                for factor, value in found[found > _FOLLOWS_DEPTH].items()
            ]
    guide = "Such a factor may show how deeply the samples were measured, and no biology."
    listing = table(pd.DataFrame({"Finding": notices}))
    return Section("Depth or biology?", guide, [listing], " ".join([*notices, guide])) if notices else None


def _features(model: Any) -> Section:
    shares = _shares(model)
    listing = pd.DataFrame("", shares.columns.rename("Factor"), shares.index)
    loadings = model.loadings_
    for view, factor in shares[(shares > 0) & (shares >= _BELONGS * shares.max())].stack().dropna().index:
        own = loadings[view][factor]
        leading = own.iloc[np.argsort(-own.abs().to_numpy(), kind="stable")[:_LEADING_FEATURES]]
        listing.loc[factor, view] = "\n".join(f"{value:+.2g}  {name}" for name, value in leading.items())
    guide = (
        "The features with the largest loadings, in each view that a factor belongs to. A loading is the change "
        "in the scaled feature for one unit of the factor. It describes the factor, and is no test of significance."
    )
    part = long_table(listing.reset_index(allow_duplicates=True), "loadings", _loadings(model).reset_index())
    return Section("The features of each factor", guide, [part])


def _write_mofa(run: Run, path: Path) -> None:
    """One group of samples, with a Gaussian likelihood for each view."""
    model: Any = run.model
    prepared, shares = run.fit.prepared(run.views), 100 * model.variance_explained_
    # A slash would make a group of its own.
    names = {v: run.views.names[v].replace("/", "_") for v in prepared}
    with h5py.File(path, "w") as file:

        def write_text(key: str, values: Iterable[Any]) -> None:
            file.create_dataset(key, data=[str(own) for own in values], dtype=h5py.string_dtype())

        write_text("groups/groups", ["group0"])
        write_text("views/views", names.values())
        write_text("samples/group0", run.given.index)
        write_text("model_options/likelihoods", ["gaussian"] * len(names))
        for column, values in run.given.obs.items():
            key = f"samples_metadata/group0/{str(column).replace('/', '_')}"
            if values.dtype.kind in "iuf":
                file[key] = values.to_numpy(float, na_value=np.nan)
            else:
                write_text(key, values.astype(object).where(values.notna(), ""))
        file["expectations/Z/group0"] = run.results.to_numpy().T
        file["variance_explained/r2_per_factor/group0"] = shares.to_numpy()[list(names), :-1]
        file["variance_explained/r2_total/group0"] = shares.to_numpy()[list(names), -1]
        for v, rows in prepared.items():
            loadings, has = model.loadings_[run.views.names[v]], run.views.present[:, v]
            write_text(f"features/{names[v]}", loadings.index)
            file[f"expectations/W/{names[v]}"] = loadings.to_numpy().T
            centre = rows.map(lambda block: block.sum(axis=0, dtype=float)).sum() / has.sum()
            file[f"intercepts/{names[v]}/group0"] = centre
            data = file.create_dataset(
                f"data/{names[v]}/group0", (len(has), len(centre)), "f4", compression="gzip"
            )
            for cut in chunks(*data.shape):
                block = dense(rows.take(np.arange(len(has))[cut])) - centre
                data[cut] = np.where(has[cut, None], block, np.nan)

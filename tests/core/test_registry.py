"""Discovery through real entry points, and the way from a name to a part."""

import importlib
import sys

import attrs
import numpy as np
import pytest

import mvframe
from mvframe.graphs.unsupervised import LPP
from mvframe.parts.registry import ClashError, registry

VIEWS = list(np.random.default_rng(0).standard_normal((2, 20, 4)))
HOOK = "import mvframe\n@mvframe.hookimpl\ndef mvframe_parts():\n    return {}\n"
A_GRAPH = "mvframe.graphs.unsupervised:LPP"


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    """Discovery runs again in each test, and the process's own registry comes back afterwards."""
    monkeypatch.setattr("mvframe.parts.registry._registry", None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution as pip would, with one entry point."""
    modules = []

    def lay_out(provider, source):
        module = f"trial_plugin_{len(modules)}"
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(source if isinstance(source, str) else HOOK.format(source))
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[mvframe]\n{provider} = {module}\n")
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    yield lay_out
    for module in modules:
        sys.modules.pop(module, None)


def embed(**options):
    return mvframe.build("kmsa", random_state=0, **options).fit_transform(VIEWS)


def test_a_plugin_is_found_and_used_by_name_or_id(install):
    install("acme", {"graph": {"near": A_GRAPH}})
    assert "near" in mvframe.available("graph")
    np.testing.assert_array_equal(embed(graph="near"), embed(graph="lpp"))
    np.testing.assert_array_equal(
        embed(graph="acme.near", graph__n_neighbors=3), embed(graph=LPP(n_neighbors=3))
    )


def test_a_hook_may_return_classes(install):
    install("acme", "from mvframe.graphs.unsupervised import LPP\n" + HOOK.format("{'graph': {'near': LPP}}"))
    assert registry().find("graph", "near") is LPP


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import a_package_that_is_absent", "ModuleNotFoundError.*a_package_that_is_absent"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('no licence')", "SystemExit: no licence"),
        ("def mvframe_parts(): return {}", "no function mvframe_parts marked with @mvframe.hookimpl"),
        (HOOK.replace("mvframe_parts", "mvframe_part"), "unknown hook 'mvframe_part'"),
        (HOOK.format("1 / 0"), "ZeroDivisionError"),
        (HOOK.format("['near']"), "AttributeError"),
        ({"graph": {"half": A_GRAPH}, "grahp": {"near": A_GRAPH}}, "Unknown kind of part 'grahp'"),
    ],
    ids=["import", "syntax", "exit", "no hook", "misspelt hook", "hook raises", "bad answer", "bad kind"],
)
def test_a_broken_plugin_is_reported_and_stops_no_other(install, source, reason):
    install("before", {"graph": {"early": A_GRAPH}})
    install("faulty", source)
    install("after", {"graph": {"late": A_GRAPH}})
    assert {"early", "late", "lpp"} <= set(mvframe.available("graph"))
    assert "half" not in mvframe.available("graph")
    assert np.isfinite(embed(graph="late")).all()
    with pytest.raises(ValueError, match=f"Choose from: early, .*plugin 'faulty' failed to load: .*{reason}"):
        embed(graph="near")


@pytest.mark.parametrize(
    ("source", "reason"),
    [("import a_package_that_is_absent", "ModuleNotFoundError"), ("", "AttributeError.*Heavy")],
)
def test_a_part_that_cannot_be_imported_fails_only_when_asked_for(install, tmp_path, source, reason):
    (tmp_path / "trial_parts.py").write_text(source)
    install("acme", {"graph": {"near": A_GRAPH, "heavy": "trial_parts:Heavy"}})
    assert np.isfinite(embed(graph="near")).all()
    assert "trial_parts" not in sys.modules
    with pytest.raises(ValueError, match=f"graph 'acme.heavy' failed to load: {reason}"):
        embed(graph="heavy")
    sys.modules.pop("trial_parts", None)


def test_a_part_that_exits_on_import_stops_no_other(install, tmp_path):
    (tmp_path / "trial_exit.py").write_text("raise SystemExit('no licence')")
    install("acme", {"graph": {"lpp": "trial_exit:LPP"}})
    assert np.isfinite(embed(graph="lpp")).all()


def test_a_clash_is_raised_only_for_that_name_and_lists_the_ids(install):
    install("acme", {"graph": {"near": A_GRAPH, "own": A_GRAPH}})
    install("zeta", {"graph": {"near": "mvframe.graphs.unsupervised:NPE"}})
    assert mvframe.available("graph").count("near") == 1
    np.testing.assert_array_equal(embed(graph="own"), embed(graph="acme.near"))
    np.testing.assert_array_equal(embed(graph="zeta.near"), embed(graph="npe"))
    with pytest.raises(ClashError, match="by its id: (acme.near, zeta.near|zeta.near, acme.near)"):
        embed(graph="near")


def test_a_namesake_never_displaces_a_default(install):
    install("acme", {"graph": {"pca": A_GRAPH}})
    np.testing.assert_array_equal(embed(), embed(graph="core.pca"))
    np.testing.assert_array_equal(embed(graph="acme.pca"), embed(graph="lpp"))
    with pytest.raises(ClashError, match="(?=.*core.pca)(?=.*acme.pca)"):
        embed(graph="pca")


def test_clashing_methods_are_told_apart_by_id(install):
    install("acme", {"method": {"kmsa": "mvframe_baselines.joined:PCAFC"}})
    assert type(mvframe.build("kmsa.kmsa")).__name__ == "KMSA"
    assert type(mvframe.build("acme.kmsa")).__name__ == "PCAFC"
    with pytest.raises(ClashError, match="method named 'kmsa'"):
        mvframe.build("kmsa")


def test_two_plugins_cannot_share_an_id(install):
    install("acme", {"graph": {"near": A_GRAPH}})
    install("acme", {"graph": {"near": A_GRAPH}})
    assert registry().find("graph", "near") is LPP
    assert "already has acme.near" in registry().failures["acme"]


def test_a_plugin_cannot_take_over_the_core_by_its_entry_point_name(install):
    install("core", {"graph": {"pca": A_GRAPH}})
    assert "rbf" in mvframe.available("kernel")
    assert registry().find("graph", "core.pca").__name__ == "PCA"


def test_unknown_names_list_the_valid_ones():
    with pytest.raises(ValueError, match="Unknown method 'kmas'. Choose from: .*kmsa.*slesl"):
        mvframe.build("kmas")
    with pytest.raises(ValueError, match="Unknown kernel 'gauss'. Choose from: .*linear.*rbf"):
        embed(kernel="gauss")
    with pytest.raises(
        ValueError, match="Unknown kind of part 'graphs'. Choose from: method, .*scaler, .*graph"
    ):
        mvframe.available("graphs")


def test_a_bare_name_resolves_among_the_parts_that_fit_the_slot():
    np.testing.assert_array_equal(embed(fusion="none"), embed(fusion="kmsa.none"))
    bare, by_id = (
        mvframe.build("slesl", n_clusters=2, fusion=name, random_state=0).fit(VIEWS).embedding_
        for name in ("none", "slesl.none")
    )
    np.testing.assert_array_equal(bare, by_id)
    with pytest.raises(ValueError, match="'kmsa.block' cannot take the fusion 'slesl.none'"):
        embed(fusion="slesl.none")


def test_a_notebook_registers_a_part_and_may_rerun_the_cell(tmp_path):
    for k in (3, 5):

        @attrs.frozen(kw_only=True)
        class Near(LPP):
            n_neighbors: int = k

        mvframe.register("graph", "near", Near)
        np.testing.assert_array_equal(embed(graph="near"), embed(graph=LPP(n_neighbors=k)))
    mvframe.save(mvframe.build("kmsa", graph="local.near", random_state=0).fit(VIEWS), tmp_path / "model.mvf")
    np.testing.assert_array_equal(mvframe.load(tmp_path / "model.mvf").transform(VIEWS), embed(graph="near"))


def test_register_refuses_an_object_and_an_unknown_kind():
    with pytest.raises(TypeError, match="takes the part's class"):
        mvframe.register("graph", "near", LPP())
    with pytest.raises(ValueError, match="Unknown kind of part 'grahp'"):
        mvframe.register("grahp", "near", LPP)
    assert "near" not in mvframe.available("graph")

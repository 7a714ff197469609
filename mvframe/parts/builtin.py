"""The parts that ship with the core, registered as anyone's would be."""

from mvframe.parts.hooks import Parts, hookimpl


@hookimpl
def mvframe_parts() -> Parts:
    return {
        "kernel": {
            "chi2": "mvframe.kernels.exponential:Chi2",
            "cosine": "mvframe.kernels.inner_product:Cosine",
            "laplacian": "mvframe.kernels.exponential:Laplacian",
            "linear": "mvframe.kernels.inner_product:Linear",
            "polynomial": "mvframe.kernels.inner_product:Polynomial",
            "rbf": "mvframe.kernels.exponential:RBF",
            "sigmoid": "mvframe.kernels.inner_product:Sigmoid",
        },
        "graph": {
            "lda": "mvframe.graphs.lda:LDA",
            "lfda": "mvframe.graphs.lfda:LFDA",
            "lpp": "mvframe.graphs.lpp:LPP",
            "mfa": "mvframe.graphs.mfa:MFA",
            "npe": "mvframe.graphs.npe:NPE",
            "pca": "mvframe.graphs.pca:PCA",
            "spp": "mvframe.graphs.spp:SPP",
        },
        "weighting": {
            "alignment": "mvframe.weighting.alignment:Alignment",
            "power": "mvframe.weighting.power:Power",
            "uniform": "mvframe.weighting.uniform:Uniform",
        },
    }

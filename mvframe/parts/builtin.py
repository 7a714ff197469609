"""The parts that ship with the core, registered as anyone's would be."""

from mvframe.parts.hooks import Parts, hookimpl


@hookimpl
def mvframe_parts() -> Parts:
    return {
        "kind": {
            "method": "mvframe.estimator:Method",
            "task": "mvframe.tasks:Task",
            "command": "click:Command",
            "reader": "mvframe.io.source:Reader",
            "vocabulary": "mvframe.io.vocabulary:Vocabulary",
            "scaler": "mvframe.parts.interfaces:Scaling",
            "kernel": "mvframe.parts.interfaces:Kernel",
            "graph": "mvframe.parts.interfaces:AnyGraphBuilder",
            "weighting": "mvframe.parts.interfaces:Weighting",
            "fusion": "mvframe.parts.interfaces:Fusion",
            "solver": "mvframe.parts.interfaces:Solver",
            "partitioner": "mvframe.parts.interfaces:Partitioner",
        },
        "task": {"cluster": "mvframe.tasks.cluster:Cluster", "embed": "mvframe.tasks:Embed"},
        "reader": {
            "parquet": "mvframe.io.tables:Parquet",
            "text": "mvframe.io.tables:Text",
            "workbook": "mvframe.io.tables:Workbook",
        },
        "scaler": {
            "auto": "mvframe.preprocessing.scalers.amounts:Auto",
            "clr": "mvframe.preprocessing.scalers.amounts:CentredLogRatio",
            "columnwise": "mvframe.preprocessing.scalers.amounts:Columnwise",
            "log": "mvframe.preprocessing.scalers.amounts:Log",
            "lognorm": "mvframe.preprocessing.scalers.amounts:LogNorm",
            "mixed": "mvframe.preprocessing.scalers.plain:Mixed",
            "none": "mvframe.preprocessing.scalers.plain:AsGiven",
            "rank": "mvframe.preprocessing.scalers.plain:Rank",
            "standard": "mvframe.preprocessing.scalers.plain:Standard",
            "tfidf": "mvframe.preprocessing.scalers.amounts:TfIdf",
        },
        "partitioner": {
            "consensus": "mvframe.partitioners.algorithms:Consensus",
            "kmeans": "mvframe.partitioners.algorithms:KMeans",
            "leiden": "mvframe.partitioners.algorithms:Leiden",
            "spectral": "mvframe.partitioners.algorithms:Spectral",
        },
        "kernel": {
            "chi2": "mvframe.kernels.functions:Chi2",
            "cosine": "mvframe.kernels.functions:Cosine",
            "laplacian": "mvframe.kernels.functions:Laplacian",
            "linear": "mvframe.kernels.functions:Linear",
            "pairwise": "mvframe.kernels.functions:Pairwise",
            "polynomial": "mvframe.kernels.functions:Polynomial",
            "precomputed": "mvframe.kernels.precomputed:Precomputed",
            "rbf": "mvframe.kernels.functions:RBF",
            "sigmoid": "mvframe.kernels.functions:Sigmoid",
        },
        "graph": {
            "joint": "mvframe.graphs.unsupervised:Joint",
            "lda": "mvframe.graphs.supervised:LDA",
            "lfda": "mvframe.graphs.supervised:LFDA",
            "lpp": "mvframe.graphs.unsupervised:LPP",
            "mfa": "mvframe.graphs.supervised:MFA",
            "npe": "mvframe.graphs.unsupervised:NPE",
            "pca": "mvframe.graphs.unsupervised:PCA",
            "spp": "mvframe.graphs.unsupervised:SPP",
        },
        "weighting": {
            "alignment": "mvframe.weighting.schemes:Alignment",
            "earned": "mvframe.weighting.schemes:Earned",
            "power": "mvframe.weighting.schemes:Power",
            "uniform": "mvframe.weighting.schemes:Uniform",
        },
    }

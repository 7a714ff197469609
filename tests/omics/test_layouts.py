"""Three samples and two genes, in the layouts that each format's description allows. A bar stands for a tab."""

import gzip
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe import read_views
from mvframe.numerics import dense

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

VALUES = [[1, 4], [2, 0], [3, 6]]
COUNTERS = "__no_feature|5\n__ambiguous|1\n"
MATRIX = "%%MatrixMarket matrix coordinate integer general\n%\n2 3 5\n1 1 1\n1 2 2\n1 3 3\n2 1 4\n2 3 6\n"
GEO = (
    '!Series_title|"x"\n\n!Sample_geo_accession|"A"|"B"|"C"\n'
    '!Sample_characteristics_ch1|"age: 4"|"age: 5"|"kind: v"\n!Sample_characteristics_ch1|"kind: u"|"kind: v"|""\n'
    '!series_matrix_table_begin\n"ID_REF"|"A"|"B"|"C"\n'
)
CLINICAL = "#a|b\n#a|b\n#STRING|STRING\n#1|1\n"


def genes(before="", after=""):
    return f"TP53|{before}1|2|3{after}\nEGFR|{before}4|0|6{after}\n"


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            content = text.replace("|", "\t").encode()
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / Path(next(iter(files))).parts[0]

    return write


def check(views):
    assert (list(views.index), views.columns) == (["A", "B", "C"], [["TP53", "EGFR"]])
    assert_array_equal(dense(*views.arrays), VALUES)


LAYOUTS = {
    "gct from Windows": {
        "d.gct.gz": f"#1.2||||\n2|3\nName|Description|A|B|C\n{genes('7|')}".replace("\n", "\r\n")
    },
    "gct of GTEx": {"d.gct": "#1.3\n2|3|2|0\nid|Name|Description|A|B|C\n0|TP53|x|1|2|3\n1|EGFR|x|4|0|6\n"},
    "featurecounts": {
        "d.txt": "# Program:featureCounts\nGeneid|Chr|Start|End|Strand|Length|entrez|A/x.bam|B/x.bam|C/x.bam\n"
        + genes("1;1|1;5|3;9|+;+|40|7157|")
    },
    "htseq files": {
        f"d/{name}.counts.gz": f"TP53|{a}\nEGFR|{b}\n{COUNTERS}"
        for name, (a, b) in zip("ABC", VALUES, strict=True)
    },
    "htseq joined by R": {"d.txt": f"A|B|C\n{genes()}__no_feature|1|2|3\n"},
    "qiime": {"d.tsv": f"# Constructed from biom file\n#OTU ID|A|B|C|taxonomy\n{genes(after='|k__B; p__F')}"},
    "cbioportal": {"data_cna.txt": f"Hugo_Symbol|Entrez_Gene_Id|Cytoband|A|B|C\n{genes('7|1p36|')}"},
    "maxquant without LFQ": {
        "d.txt": "Protein IDs|Intensity|Intensity A|Intensity B|Intensity C|Reverse\n"
        f"{genes('9|', '|')}X|3|1|1|1|+\nCON__Y|3|1|1|1|\n"
    },
    "mofa": {
        "d.csv": "sample,feature,value\nA,TP53,1\nB,TP53,2\nA,EGFR,4\nC,EGFR,6\nC,TP53,3\nB,EGFR,0\n",
    },
    "10x version 2": {
        "d/matrix.mtx": MATRIX,
        "d/genes.tsv": "E1|TP53\nE2|EGFR\n",
        "d/barcodes.tsv": "A\nB\nC\n",
    },
    "10x from GEO": {
        "d/GSM1_matrix.mtx.gz": MATRIX,
        "d/GSM1_features.tsv.gz": "E1|TP53|Gene Expression\nE2|EGFR|Gene Expression\n",
        "d/GSM1_barcodes.tsv.gz": "A\nB\nC\n",
    },
    "biom 1": {
        "d.biom": json.dumps(
            {
                "rows": [{"id": "TP53"}, {"id": "EGFR"}],
                "columns": [{"id": name} for name in "ABC"],
                "matrix_type": "sparse",
                "data": [[0, 0, 1], [0, 1, 2], [0, 2, 3], [1, 0, 4], [1, 2, 6]],
            }
        )
    },
}
WITH_CLASSES = {
    "gct": {"d.gct": f"#1.3\n2|3|1|1\nid|entrez|A|B|C\nkind|na|u|v|v\n{genes('7|')}"},
    "geo": {"GSE1_series_matrix.txt.gz": f"{GEO}{genes()}!series_matrix_table_end\n"},
    "two header lines": {"d.txt": f"#NAME|A|B|C\n#CLASS:kind|u|v|v\n{genes()}"},
    "qiime": {
        "d/t.tsv": f"#OTU ID|A|B|C\n{genes()}",
        "d/map.txt": "#SampleID|kind\n#a remark\nC|v\nA|u\nB|v\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_samples_and_genes(write, layout):
    check(read_views(write(LAYOUTS[layout])).views)


@pytest.mark.parametrize("layout", WITH_CLASSES)
def test_annotation_of_samples_goes_to_obs(write, layout):
    views = read_views(write(WITH_CLASSES[layout])).views
    check(views)
    assert list(views.obs["kind"]) == ["u", "v", "v"]


def test_patients_are_matched_to_their_samples(write, tmp_path):
    files = {
        "data_mrna.txt": f"Hugo_Symbol|A|B|C\n{genes()}",
        "data_clinical_sample.txt": f"{CLINICAL}PATIENT_ID|SAMPLE_ID\n01|A\n02|B\n02|C\n",
        "data_clinical_patient.txt": f"{CLINICAL}PATIENT_ID|AGE\n02|50\n01|[Not Available]\n",
    }
    views = read_views(write(files), obs=tmp_path / "data_clinical_patient.txt").views
    assert_array_equal(views.obs["AGE"], [np.nan, 50, 50])


def test_a_10x_file_of_version_2_has_a_group_for_its_genome(tmp_path):
    parts = {"data": [1, 4, 2, 3, 6], "indices": [0, 1, 0, 0, 1], "indptr": [0, 2, 3, 5], "shape": [2, 3]}
    names = {"barcodes": [b"A", b"B", b"C"], "genes": [b"E1", b"E2"], "gene_names": [b"TP53", b"EGFR"]}
    with h5py.File(tmp_path / "d.h5", "w") as root:
        root.create_group("hg19").update({name: np.array(values) for name, values in (parts | names).items()})
    check(read_views(tmp_path / "d.h5").views)


def test_xena_is_known_by_its_genes_in_any_cohort(write):
    assert list(read_views(write({"d.tsv": f"sample|A|B|C\n{genes()}ACTB|1|1|2\n"})).views.index) == list(
        "ABC"
    )


def test_a_sample_called_treatment_is_no_row_of_classes(write):
    views = read_views(write({"d.csv": "id,a,b\ntreatment,1.5,2\ncontrol,3,4\n"})).views
    assert list(views.index) == ["treatment", "control"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"d.gct": f"#1.2\n3|3\nName|Description|A|B|C\n{genes('x|')}"}, "announces 3 features"),
        ({"d.txt": GEO + genes()}, "cut short"),
        ({"d.txt": "#OTU ID|A|B\nx|1|2\ny|1|low\n"}, "row 'y', column 'B': 'low' is not a number"),
        ({"d/A.txt": f"x|1\ny|4\n{COUNTERS}", "d/B.txt": f"y|1\nz|4\n{COUNTERS}"}, "the same genes"),
        ({"d.tsv": "sample|feature|value\nA|x|1\nA|x|2\n"}, "'A' more than one value for 'x'"),
        ({"d/matrix.mtx": MATRIX, "d/genes.tsv": "E1|x\nE2|y\n"}, "no barcodes.tsv"),
    ],
)
def test_faults_are_named(write, files, message):
    with pytest.raises(ValueError, match=message):
        read_views(write(files))

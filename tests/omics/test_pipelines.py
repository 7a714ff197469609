"""Files from pipelines and clinics, and the advice that their refusals give. A bar stands for a tab."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvframe import read_views

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COUNTS = {"A": (1, 4), "B": (2, 0), "C": (3, 6)}
VALUES = list(COUNTS.values())
TOOLS = {
    "{}/quant.sf": "Name|Length|EffectiveLength|TPM|NumReads\ng|9|8|.5|{}\nh|9|8|.7|{}\n",
    "{}/abundance.tsv": "target_id|length|eff_length|est_counts|tpm\ng|9|8|{}|.5\nh|9|8|{}|.7\n",
    "{}.genes.results": "gene_id|transcript_id(s)|expected_count|TPM|FPKM\ng|t|{}|.5|1\nh|u|{}|.7|1\n",
    "{}_ReadsPerGene.out.tab": "N_unmapped|5|5|5\nN_noFeature|7|9|9\ng|{}|1|1\nh|{}|1|1\n",
    "{}.bracken": "name|taxonomy_id|new_est_reads|fraction_total_reads\ng|7|{}|.5\nh|8|{}|.5\n",
    "{}_profile.txt": "#mpa_v31\n#SampleID|Analysis\n#clade_name|NCBI_tax_id|relative_abundance\ng|2|{}\nh|3|{}\n",
}
MATRIX = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 1 {}\n2 2 {}\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text.replace("|", "\t"))
    return name


def frame(views):
    (values,) = views.arrays
    return pd.DataFrame(
        values.toarray() if sparse.issparse(values) else values, views.index, views.columns[0]
    )


def assert_counts(views):
    assert (list(views.index), views.columns) == (["A", "B", "C"], [["g", "h"]])
    assert_array_equal(frame(views), VALUES)


@pytest.mark.parametrize("name", TOOLS)
def test_a_file_for_each_sample_is_one_view(name):
    files = [write(f"rna/{name.format(sample)}", TOOLS[name].format(*own)) for sample, own in COUNTS.items()]
    assert_counts(read_views("rna").views)
    assert_counts(read_views(files).views)
    assert list(read_views(files[0]).views.index) == ["A"]


def test_a_study_may_hold_a_folder_of_samples_and_choose_their_measure():
    for sample, own in COUNTS.items():
        write(f"study/rna/{sample}/quant.sf", TOOLS["{}/quant.sf"].format(*own))
    write("study/lipid.csv", "id,k\nC,3\nA,1\nB,2\n")
    assert read_views("study").views.names == ["lipid", "rna"]
    assert_array_equal(frame(read_views("study/rna", variables="TPM").views), [[0.5, 0.7]] * 3)


def test_a_taxon_that_bracken_does_not_list_has_no_reads():
    for sample, own in COUNTS.items():
        write(f"taxa/{sample}.bracken", TOOLS["{}.bracken"].format(*own).replace("h|8|0|.5\n", ""))
    assert_counts(read_views("taxa").views)


@pytest.mark.parametrize("prefix", ["runs/{}_", "runs/{}/outs/filtered_feature_bc_matrix/"])
def test_equal_barcodes_of_two_runs_are_different_cells(prefix):
    for run, counts in {"a": (1, 2), "b": (3, 4)}.items():
        write(prefix.format(run) + "matrix.mtx", MATRIX.format(*counts))
        write(prefix.format(run) + "barcodes.tsv", "AC\nGT\n")
        write(prefix.format(run) + "features.tsv", "E1|g|Gene Expression\nE2|h|Gene Expression\n")
    for paths in ("runs", [prefix.format(run) + "matrix.mtx" for run in "ab"]):
        views = read_views(paths).views
        assert (list(views.index), list(views.obs["run"])) == (["a_AC", "a_GT", "b_AC", "b_GT"], list("aabb"))
        assert_array_equal(frame(views), [[1, 0], [0, 2], [3, 0], [0, 4]])


def long(header, line):
    rows = (line.format(s=s, f=f, v=v) for s, own in COUNTS.items() for f, v in zip("gh", own, strict=True))
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        long("gene|tissue|count", "{f}|{s}|{v}"),
        long("marker|animal|level", "{f}|{s}|{v}"),
        long("SampleID|Assay|UniProt|Panel|Plate|QC|Norm|LOD|NPX", "{s}|{f}|{f}|inf1|p|pass|no|.5|{v}"),
        "name|taxonomy_id|taxonomy_lvl|A.bracken_num|A.bracken_frac|B_num|B_frac|C_num|C_frac\n"
        "g|7|S|1|.2|2|1|3|.3\nh|8|S|4|.8|0|0|6|.7\n",
        long("Hugo_Symbol|Entrez_Gene_Id|Sample_Id|Value", "{f}|7|{s}|{v}"),
        "Protein.Group|Genes|N.Sequences|D:\\x\\A.d|D:\\x\\B.d|D:\\x\\C.d\ng|G|5|1|2|3\nh|H|6|4|0|6\n",
        "PG.ProteinGroups|[1] A.raw.PG.Quantity|[2] B.raw.PG.Quantity|[3] C.raw.PG.Quantity\ng|1|2|3\nh|4|0|6\n",
        "^DATASET = GDS1\n!dataset_table_begin\nID_REF|IDENTIFIER|A|B|C\ng|G|1|2|3\nh|H|4|0|6\n!dataset_table_end\n",
    ],
)
def test_long_tables_and_reports_become_samples_by_features(text):
    assert_counts(read_views(write("d.txt", text)).views)


@pytest.mark.parametrize(
    "header", ["Run|Protein.Group|PG.MaxLFQ|PG.Q.Value", "R.FileName|PG.ProteinGroups|PG.Quantity|PG.Q.Value"]
)
def test_a_report_of_precursors_gives_each_protein_once(header):
    text = long(header, "{s}|{f}|{v}|0.001\n{s}|{f}|{v}|0.002") + "\nA|doubtful|9|0.4\n"
    assert_array_equal(frame(read_views(write("report.tsv", text)).views), [[1, 4], [2, np.nan], [3, 6]])


def test_mutations_become_samples_by_genes():
    rows = ["g|Missense_Mutation|A", "g|Nonsense_Mutation|A", "h|Frame_Shift_Del|B", "g|Silent|C"]
    text = "\n".join(["#version 2.4", "Hugo_Symbol|Variant_Classification|Tumor_Sample_Barcode", *rows])
    found = frame(read_views(write("d.maf", text)).views)
    assert found.to_dict("index") == {"A": {"g": 1, "h": 0}, "B": {"g": 0, "h": 1}, "C": {"g": 0, "h": 0}}


def test_a_generic_assay_keeps_its_samples_and_drops_its_declared_annotation():
    write("meta_x.txt", "data_filename: data_x.txt\ngeneric_entity_meta_properties: NAME,CODE\n")
    assert_counts(
        read_views(write("data_x.txt", "ENTITY_STABLE_ID|CODE|A|B|C\ng|5|1|2|3\nh|7|4|0|6\n")).views
    )
    arms = frame(read_views(write("data_arm.txt", "ENTITY_STABLE_ID|NAME|A|B\n1p|x|Gain|Loss\n")).views)
    assert arms.to_dict("list") == {"1p=Gain": [1, 0], "1p=Loss": [0, 1]}


def matrix(rows, columns):
    values = np.arange(len(rows) * len(columns)).reshape(len(rows), -1) + 0.5
    pd.DataFrame(values, rows, columns).to_csv("d.csv")
    return values


@pytest.mark.parametrize("name", ["k__Bacteria|g__G{}", "Bacteria;Firmicutes;G{}", "Q9ZZ0{}", "ENSG0000{}"])
def test_lineages_and_proteins_are_features(name):
    values = matrix([name.format(j) for j in range(4)], ["gut", "skin", "palm"])
    assert_array_equal(frame(read_views("d.csv").views), values.T)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (["P00001", "P00002", "P00003"], ["A" * 60, "C" * 60, "G" * 60]),
        (["s1", "s2", "s3"], ["a0", "a1", "a2"]),
        (["s1", "s2", "s3"], ["p0", "p1", "p2"]),
        (["AAACCTG-1", "AAACGGG-1", "TTTGTCA-2"], ["alpha", "beta", "gamma"]),
    ],
)
def test_patients_are_no_proteins(rows, columns):
    matrix(rows, columns)
    assert list(read_views("d.csv").views.index) == rows


def test_columns_in_different_units_are_features():
    write("d.csv", ",age,height,ferritin\nann,50,1.6,900\nbob,60,1.8,700\neve,45,1.7,800\n")
    assert list(read_views("d.csv").views.index) == ["ann", "bob", "eve"]


def test_opaque_names_are_refused_with_both_readings_and_either_option_works():
    values = matrix(["ash", "elm", "fir", "oak"], ["gut", "skin", "palm"])
    with pytest.raises(ValueError, match=r"'rows' for 4 samples \(ash.*'columns' for 3 samples \(gut"):
        read_views("d.csv")
    assert_array_equal(frame(read_views("d.csv", orientation="rows").views), values)
    assert_array_equal(frame(read_views("d.csv", orientation="columns").views), values.T)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (["g0", "g1", "g2", "g3"], [0, 1, 2]),
        ([0, 1, 2, 3], ["S1", "S2", "S3"]),
        (["P04637", "P38398", "P01308", "P68871"], ["gut", "skin", "palm"]),
        (pd.Index(["g0", "g1", "g2", "g3"], name="ID"), ["S1", "S2", "S3"]),
    ],
)
def test_names_that_speak_against_the_custom_are_not_read_by_it(rows, columns):
    values = matrix(rows, columns)
    with pytest.raises(ValueError, match="nothing says which side"):
        read_views("d.csv")
    assert_array_equal(frame(read_views("d.csv", orientation="columns").views), values.T)


def test_a_column_of_gene_names_shows_that_the_rows_are_features():
    with pytest.warns(UserWarning, match="left out column 'gene_name'"):
        assert_counts(read_views(write("d.tsv", "id|gene_name|A|B|C\ng|Foo|1|2|3\nh|Bar|4|0|6\n")).views)


def test_repeated_features_are_numbered():
    data = read_views(write("d.tsv", "gene|A|B\ng|1|2\ng|3|4\n"))
    assert frame(data.views).to_dict("list") == {"g": [1, 2], "g (2)": [3, 4]}
    assert any("'g (2)'" in note for note in data.notes)


def test_declared_categories_are_kept_as_written():
    write("meta.tsv", "sample-id|plot|region\n#q2:types|categorical|categorical\nA|1.1|NA\nB|1.10|EU\n")
    data = read_views(write("d.tsv", "#OTU ID|A|B\nx|1|2\n"), obs="meta.tsv", labels="plot")
    assert (list(data.labels), list(data.views.obs["region"])) == (["1.1", "1.10"], ["NA", "EU"])
    write("d.arff", "@attribute colour {1,2}\n@attribute a real\n@data\n1,0.5\n2,1.5\n")
    assert read_views("d.arff").views.columns == [["colour=1", "colour=2", "a"]]


CLINIC = "case_id|submitter_id|days\nu-1|TCGA-AB-1|'--\nu-2|TCGA-AB-2|50\nu-3|TCGA-AB-3|[Not Available]\n"


@pytest.mark.parametrize("mark", "-.")
@pytest.mark.parametrize("options", [{}, {"id_parts": 3}])
def test_each_sample_gets_its_patients_facts(mark, options):
    ids = [f"TCGA-AB-{end}".replace("-", mark) for end in ("2-01A", "1-01A", "3-01A", "2-11A")]
    matrix(ids, ["g", "h", "k"])
    views = read_views("d.csv", obs=write("clinic.tsv", CLINIC), **options).views
    assert list(views.index) == ids
    assert_array_equal(views.obs["days"], [50, np.nan, np.nan, 50])
    assert list(views.obs["subject"]) == [f"TCGA-AB-{number}" for number in (2, 1, 3, 2)]


def test_the_advice_on_longer_ids_works():
    matrix([f"TCGA-AB-{number}-01A" for number in (2, 1, 3)], ["g", "h", "k"])
    with pytest.raises(ValueError, match="id_parts=3"):
        read_views("d.csv", obs=write("clinic.tsv", CLINIC))
    assert list(read_views("d.csv", obs="clinic.tsv", id_parts=3).views.obs["case_id"]) == [
        "u-2",
        "u-1",
        "u-3",
    ]


def test_a_row_for_each_treatment_gives_what_the_rows_share():
    write("clinic.tsv", "id|age|sex|drug\nA|50|f|x\nA|50|f|y\nB|60|m|x\n")
    with pytest.warns(UserWarning, match="Left out drug"):
        obs = read_views(write("d.csv", "id,g\nB,1\nA,2\n"), obs="clinic.tsv").views.obs
    assert obs.to_dict("list") == {"age": [60, 50], "sex": ["m", "f"]}


def test_the_advice_on_tables_that_look_long_or_like_samples_works():
    with pytest.raises(ValueError, match="long table.*categories="):
        read_views(write("d.tsv", long("tissue|gene|m|n", "{s}|{f}|{v}.5|{v}")))
    assert len(read_views("d.tsv", categories=["tissue", "gene"]).views) == 6
    files = [
        write(f"{name}.csv", "id,x\n" + "".join(f"r{i},{i}.5\n" for i in range(1001))) for name in "abce"
    ]
    with pytest.raises(ValueError, match="a file for each sample.*orientation='rows'"):
        read_views(files)
    assert read_views(files, orientation="rows").views.shape == (1001, 4)


@pytest.mark.parametrize(
    ("name", "text", "way"),
    [("d.loom", "", "loom file.*read_loom"), ("d.soft", "^SERIES = GSE1\n", "series matrix")],
)
def test_a_format_without_a_reader_is_named_with_a_way_to_convert_it(name, text, way):
    with pytest.raises(ValueError, match=way):
        read_views(write(name, text))


PLAIN = "id|g|h\nA|1|4\nB|2|0\nC|3|6\n"


@pytest.mark.parametrize(
    ("name", "text", "asked", "advice", "options"),
    [
        ("d.out", PLAIN, {}, "reader='text'", {"reader": "text"}),
        ("d.csv", PLAIN.replace("|", ":"), {}, "sep=", {"sep": ":"}),
        ("d.tsv", PLAIN, {"id_column": "mouse"}, "a name: id, g, h", {"id_column": "id"}),
    ],
)
def test_the_advice_on_one_table_works(name, text, asked, advice, options):
    with pytest.raises(ValueError, match=advice):
        read_views(write(name, text), **asked)
    assert_counts(read_views(name, **options).views)


def test_the_advice_on_a_file_of_facts_as_labels_works():
    write("meta.tsv", "sample-id|site|diet\n#q2:types|categorical|categorical\nC|gut|x\nA|palm|y\nB|gut|y\n")
    with pytest.raises(ValueError, match="FILE:COLUMN.*site, diet"):
        read_views(write("d.tsv", PLAIN), labels="meta.tsv")
    assert list(read_views("d.tsv", labels="meta.tsv:site").labels) == ["palm", "gut", "gut"]


def test_the_advice_on_a_label_among_genes_works():
    write("d.tsv", "gene|A|B|C|target\ng|1|2|3|x\nh|4|0|6|y\n")
    with pytest.warns(UserWarning, match="orientation='columns'"):
        read_views("d.tsv")
    with pytest.warns(UserWarning, match="left out column 'target'"):
        assert_counts(read_views("d.tsv", orientation="columns").views)


def test_the_advice_on_runs_that_are_views_works():
    for run, genes in {"rna": "gh", "tags": "km"}.items():
        write(f"{run}/matrix.mtx", MATRIX.format(1, 2))
        write(f"{run}/barcodes.tsv", "AC\nGT\n")
        write(f"{run}/features.tsv", "\n".join(f"{gene}|{gene}" for gene in genes))
    with pytest.raises(ValueError, match="^Cannot read matrix.mtx: The runs.*NAME=PATH"):
        read_views("rna/matrix.mtx", "tags/matrix.mtx")
    views = read_views({"rna": "rna", "tags": "tags"}).views
    assert (list(views.index), views.columns) == (["AC", "GT"], [["g", "h"], ["k", "m"]])


def test_the_advice_on_several_measures_works():
    for sample, own in COUNTS.items():
        write(f"rna/{sample}.genes.results", TOOLS["{}.genes.results"].format(*own))
    with pytest.raises(ValueError, match="one of expected_count, TPM, FPKM"):
        read_views("rna", variables=["TPM", "FPKM"])
    assert_counts(read_views("rna", variables="expected_count").views)

"""What the headings and the names in omics and clinical tables look like."""

from types import MappingProxyType

from mvframe.plugin import Vocabulary


class Omics(Vocabulary):
    """The names of genes, proteins, taxa and metabolites, and the ids of samples in public cohorts."""

    sample_headings = "cell|barcode"
    feature_headings = (
        r"id_ref|gene|probe([ _.]?set)?|protein|transcript|mirna|cpg|metabolite|analyte|peak|hugo|symbol"
        r"|(ensembl|entrez).*|(pg\.)?protein[ _.]?group|peptide|uniprot"
        r"|lipid[ _.]?name|otu|asv|tax(on|a|onomy)|clade|lineage|#?.?pathway"
    )
    sample_names = (
        r"(tcga|gtex)[_.-].*|(gsm|[sed]r[rsx]|sam[ned][a-z]?)\d{4}.*|(.*[_:-])?[acgt]{14,16}([-_.]\d+)*|.*\.(bam|cel|raw|mzml)"
        r"|(cell([ _.]?line)?|mouse|animal|ctrl|control|case|wt|ko|(un)?treated|tumou?r|normal)[ _.-]?(rep)?\d+"
        r"|[acgt]{6,16}-\d+"
    )
    feature_names = (
        r"(gene|probe|otu|asv|protein|peak|metabolite)[ _.]?\d+|(ens[a-z]*[gtp]\d|cg\d{8}|ilmn_|hsa[_.-]|(mmu-)?mir-).*"
        r"|.*_at|[acgt]{50,}|fbgn\d+|hmdb\d+|chr\w+[:_-]\d+[_-]\d+"
        # UniProt's accessions, alone or as a protein group. P01234 alone could be a patient.
        r"|(?-i:([OPQ]\d\d*[A-Z][A-Z\d]{1,3}|A0A[A-Z\d]{7})(-\d+)?|([OPQ]\d[A-Z\d]{3}\d|A0A)[\w-]*;.*)|(sp|tr)\|.*"
        r"|[dkpcofgs]__.*|(root|bacteria|archaea|eukaryota|viruses|fungi)[;|].*"  # lineages
        r"|tp53|egfr|myc|gapdh|actb|pten|kras|brca1|esr1|a1bg|a2m|(rp[ls]|znf|zfp)\d+[a-z]?|(loc|linc)\d{5,}|slc\d+a\d+"
    )
    feature_facts = (
        r"((gene|transcript|effective|eff|row|average|avg)[ _.]?)?(length|width|start|end|chr(om(osome)?)?|strand|gc"
        r"|m[/._]?z|rt|retention[ _.]time|mass|total|sum|mean)( ?[(\[].*)?|entrez.*|base[ _.]?mean"
        r"|log2?[ _.]?(fc|foldchange)|(ncbi_)?tax(onomy)?_?id"
    )
    telling_facts = (
        r"(row )?m/z|entrez.*|(gene|transcript)[ _.]?length|base[ _.]?mean|gene[ _.]?(name|symbol)s?"
    )
    design_headings = r"(plate|subtype|cell[ _.]?type|diagnosi)s?"
    mixed_tables = ".*(clinic|pheno).*"
    gaps = (
        *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]"),
        *("[Unknown]", "[Discrepancy]", "[Pending]"),
    )
    conversions = MappingProxyType(
        {
            ".loom": "a loom file. Convert it with anndata.io.read_loom(FILE).write_h5ad(...)",
            ".h5seurat": "an h5Seurat file. In R, convert it with saveRDS(SeuratDisk::LoadH5Seurat(FILE), ...)",
            ".qs": "a file of R's package qs. In R, convert it with saveRDS(qs::qread(FILE), ...)",
            ".vcf": "a VCF file. Make a table of genotypes with plink2 --vcf FILE --export A",
            ".mtx": "a Matrix Market file without names. Convert it with scipy.sparse.save_npz and scipy.io.mmread",
            ".fcs": "an FCS file. Convert it with readfcs.read(FILE).write_h5ad(...)",
            ".cel": "a raw Affymetrix array. Summarise the arrays with oligo::rma in R, and save them with saveRDS",
            ".idat": "a raw Illumina array. Get beta values with minfi or sesame in R, and save them with saveRDS",
            ".bam": "a file of aligned reads. Count them first, as with featureCounts",
            ".fastq": "a file of raw reads. Quantify them first, as with salmon, STAR or Cell Ranger",
            ".mzml": "a file of raw spectra. Quantify them first, as with DIA-NN, MaxQuant or MZmine",
        }
    )

# The files beside this script were written by it, with R itself.
ids <- paste0("S", 1:4)
rna <- matrix(c(1:4, NA, 6:12), 4, dimnames = list(ids, c("a", "b", "c")))
kind <- factor(c("u", "v", "u", "v"))
frame <- data.frame(id = ids, rna, row.names = NULL)
metadata <- data.frame(kind, row.names = ids)
helper <- function(x) x

saveRDS(list(rna = rna, kind = kind), "factor.rds", compress = "xz")
saveRDS(list(rna = rna, kind = setNames(kind, ids)[4:1]), "named_factor.rds", version = 2)
saveRDS(list(rna = Matrix::Matrix(t(rna), sparse = TRUE), metadata = metadata), "sparse.rds")
saveRDS(list(rna = frame[c(3, 1, 2, 4), ], metadata = metadata), "sorted_frame.rds", compress = "bzip2")
save(rna, helper, metadata, file = "workspace.RData")
saveRDS(list(train = list(rna = rna[1:2, ]), test = list(rna = rna[3:4, ])), "split.rds")
saveRDS(list(rna = rna, rna = 2 * rna), "namesakes.rds")
setClass("Seurat", representation(assays = "list"))
saveRDS(new("Seurat", assays = list(rna)), "object.rds")

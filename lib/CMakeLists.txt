# Each layer may use the ones above it.
loopy_add_library(Polyhedral)
loopy_add_library(Dialect LoopyPolyhedral)
loopy_add_library(Analysis LoopyDialect)
loopy_add_library(Language LoopyAnalysis)
loopy_add_library(Transforms LoopyLanguage)
loopy_add_library(Conversion LoopyTransforms)
loopy_add_library(Target LoopyConversion)
loopy_add_library(Tools LoopyTarget)

"""The tree-to-tree model of McCoy, Frank and Linzen (2020)."""

"""Study files, the grid of runs that they name, and the folder in which it is carried out."""

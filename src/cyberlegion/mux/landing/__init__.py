"""The git work of a landing: merging apart, and moving a branch that may be checked out."""

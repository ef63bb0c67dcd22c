"""Units: their records, who the caller is, and whether one is still alive."""

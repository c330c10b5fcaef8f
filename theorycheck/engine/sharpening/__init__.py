"""Finding the best factor of a bound: as a number, as a curve, and as a proved formula."""

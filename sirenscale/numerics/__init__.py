"""Numerical tools that know no astronomy: quadrature, interpolation, sums and searches."""

"""Integrating a likelihood over the parameters that have a range.

ln L is a sum over events, so it is a smooth function of the parameters however narrow L itself is.
It is therefore computed at a few nodes and interpolated by a polynomial, one for each H0. Only the
cheap polynomial is then summed on a dense grid. Parameters are given as quantiles of their flat
priors, from 0 to 1.
"""

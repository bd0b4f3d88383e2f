"""Mock universes: the galaxies of a line of sight, drawn from a seed."""

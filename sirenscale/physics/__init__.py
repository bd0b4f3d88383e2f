"""The model that a scientist edits: cosmology, detectors, hosts, luminosities and redshifts."""

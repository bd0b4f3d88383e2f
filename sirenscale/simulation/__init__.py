"""Drawing detected events from galaxies. Nothing here uses the likelihood."""

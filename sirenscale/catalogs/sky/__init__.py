"""Cutting HEALPix pixels and cones from a catalogue. Start at `cut`."""

"""The likelihood of events that have an SNR, a chirp mass and a place on the sky."""

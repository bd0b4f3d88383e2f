"""The likelihoods of the papers' events, each one distance on a known line of sight."""

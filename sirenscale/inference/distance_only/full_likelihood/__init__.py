"""The full likelihood, which averages over the true redshifts after it multiplies the events."""

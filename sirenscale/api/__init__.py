"""Single calls for notebooks: likelihoods on bare arrays, and what lies behind one cell."""

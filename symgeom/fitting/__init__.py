"""Maximum likelihood by scoring, for any `Likelihood` on any `FeasibleSet`."""

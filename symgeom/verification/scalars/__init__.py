"""Scalar claims: `verdicts` weighs the numeric evidence against the prover."""

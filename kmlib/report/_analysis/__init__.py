"""What the measurements say: estimates, checks against published values, advice and verdicts."""

"""RLHF: Section 8 of Chi, Chen and Wei, for finitely many prompts x and answers y."""

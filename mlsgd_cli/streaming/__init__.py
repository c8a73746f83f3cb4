"""Learning from one batch after another, and the state from which a stream resumes."""

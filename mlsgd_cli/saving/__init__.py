"""Model folders on disk or in S3, and what they record of a run: its settings, inputs and outcome."""

"""The measurements behind docs/performance.md, docs/scaling.md and docs/streaming.md."""

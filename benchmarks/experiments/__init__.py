"""The experiments of docs/experiments.md, and the ablation of docs/results.md."""

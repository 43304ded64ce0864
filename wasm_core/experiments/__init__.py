"""The published experiments, run again beside fair baselines, and the ledger of their claims."""

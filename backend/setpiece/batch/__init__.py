"""Many shots in one go, on this machine or on a cluster; docs/batch.md describes it."""

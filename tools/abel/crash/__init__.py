"""The crash tester: what a disk holds if the power fails at any moment of a workload."""

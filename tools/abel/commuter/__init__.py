"""COMMUTER: finds the calls that commute, and checks that a kernel runs them without conflict."""

DEFAULT_CPUS, FEWEST_CPUS = 80, 3

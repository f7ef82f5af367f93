"""Random programs of system calls, run in a disposable guest."""

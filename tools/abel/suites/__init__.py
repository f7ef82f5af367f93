"""Other projects' test suites, on Abel and on Linux."""

"""TESTGEN: turns the paths on which POSIX calls commute into scripts for user/commuter."""

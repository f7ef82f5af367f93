"""What all the other packages use: errors, paths, child processes and plain formats."""

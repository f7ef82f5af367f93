"""Shows results: progress, tables, CSV files and plots."""

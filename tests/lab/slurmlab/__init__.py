"""A real Slurm cluster in private namespaces, with simulated HCAs. See ../README.md."""

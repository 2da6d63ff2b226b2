"""The experiments of the two papers, rerun with the trainer's own parts."""

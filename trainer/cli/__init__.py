"""This part's commands: options in, one call, output out."""

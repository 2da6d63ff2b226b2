"""Speed and memory beside the scripts that a user would otherwise write. docs/speed.md has the method."""

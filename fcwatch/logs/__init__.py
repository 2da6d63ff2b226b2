"""The one reader of recorded logs."""

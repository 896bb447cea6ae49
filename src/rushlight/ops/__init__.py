"""The operators, one family to a file. Private: use the names that `rushlight` exports."""

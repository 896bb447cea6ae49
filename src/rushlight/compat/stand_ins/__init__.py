"""The modules that exist so that other people's imports succeed. Each is a row of `table.py`."""

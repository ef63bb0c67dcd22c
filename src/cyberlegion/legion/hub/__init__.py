"""The SQLite store that units and mail live in, and the bells that wake its waiters."""

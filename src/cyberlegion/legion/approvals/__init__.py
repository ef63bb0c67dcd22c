"""Requests that wait for a unit's owner, and the record of what was denied."""

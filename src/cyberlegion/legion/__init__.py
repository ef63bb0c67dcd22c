"""Private. The team: hub, units, mail, waking, harnesses and definitions. Never prints or exits."""

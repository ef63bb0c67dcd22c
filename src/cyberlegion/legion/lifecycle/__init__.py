"""A unit from start to end: spawning, running, closing, and settling what a crash left."""

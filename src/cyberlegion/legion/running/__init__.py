"""The runner: it starts what a plan names, and sees each task through to landed or parked."""

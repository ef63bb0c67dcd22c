"""How big the endurance tests are. `scripts/endurance` asks for the full size."""

import os

FULL = os.environ.get("ENDURANCE") == "full"
SEED = os.environ.get("ENDURANCE_SEED", "1")
TIMEOUT = 3600 if FULL else 180


def report(name, **figures):
    listed = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in figures.items())
    print(f"{name}: {listed}; seed {SEED}, load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")

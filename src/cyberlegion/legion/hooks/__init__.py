"""What runs when a harness calls `mail hook`: tracking the session, showing it mail, and waiting for some."""

"""Private. What every layer shares: coded errors, reading text, and printing payloads."""

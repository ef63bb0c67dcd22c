"""Mail: storing it, reading it, searching it and waiting for it."""

"""`cyberlegion task`: the arguments and payloads that its commands have in common."""

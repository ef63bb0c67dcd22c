"""The notifier: the process that reaches a person who is away, by escalation and the `notify` setting."""

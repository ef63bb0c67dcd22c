"""Plans and their tasks: what is to be done, who has it, and what became of each attempt."""

"""What a spawned agent may do with nobody watching, and the judging of each thing that it asks to do."""

"""The process beside each unit: it starts the program, sees it end, tracks its status and wakes it."""

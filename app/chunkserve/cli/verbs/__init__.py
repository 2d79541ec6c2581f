"""Each module is a verb of the command, with a function `run`."""

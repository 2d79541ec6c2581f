"""The scheduler and the caches, which all the worlds of a process share."""

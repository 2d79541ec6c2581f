"""An open world as asynchronous code uses it, with the process's threads and caches."""

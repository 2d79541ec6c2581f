"""Each module has a `router`, and the application includes them all."""

"""The answers that can be cached. HTTP and the library render the same ones."""

"""A world in a PostgreSQL database."""

"""Resources, their cached answers and the state of streams."""

"""Answers batches of collision queries: it checks them, and feeds the kernels of `collision`."""

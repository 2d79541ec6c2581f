"""Adapts uvicorn's protocols. No other folder may touch uvicorn's internals."""

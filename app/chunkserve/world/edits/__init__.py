"""Everything that changes cells: ops, drafts and transactions."""

"""Write pages, memory or a whole ledger to a file."""

"""What a block is, and how a graph of blocks is read, checked and run."""

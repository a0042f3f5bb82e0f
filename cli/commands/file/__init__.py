"""Read and edit the workspace's files, changing no byte outside an edit."""

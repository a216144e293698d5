"""Lets torch.compile and Triton work under the hooks, and without a GPU."""

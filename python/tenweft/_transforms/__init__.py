"""Functions of functions: gradients and compilation."""

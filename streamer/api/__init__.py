"""The Python interface: River estimators over the same kernels as the command line."""

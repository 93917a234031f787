"""Internal: the device, and how kernels are written, launched and counted."""

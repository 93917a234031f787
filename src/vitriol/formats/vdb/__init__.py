"""Internal: a codec for OpenVDB files."""

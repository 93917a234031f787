"""Internal: detail that rides a flow."""

"""Several problems, drawn from as one."""

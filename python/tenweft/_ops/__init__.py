"""The ops whose Python form is written by hand. api/ops.py lists the generated ones."""

"""Parameters: each one's unit, range and meaning, declared once for Python and for files."""

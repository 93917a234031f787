"""`Acid`, its collapse and its molten metal."""

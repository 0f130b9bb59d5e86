"""Pictures, drawn with matplotlib. They need the ``app`` extra."""

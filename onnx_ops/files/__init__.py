"""Reading and writing model files, for the commands and the converters."""

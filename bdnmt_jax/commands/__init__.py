"""One module for each command. `main.py` declares their flags and imports only the one in use."""

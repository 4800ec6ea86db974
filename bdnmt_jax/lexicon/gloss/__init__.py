"""The parts of the dictionary-only translator. `fitting` and `glossing` put them together."""

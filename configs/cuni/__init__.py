"""The CUNI system (Kvapilíková and Bojar 2022): a config for each row of its Table 4."""

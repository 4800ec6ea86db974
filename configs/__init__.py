"""The packaged experiments, one file each."""

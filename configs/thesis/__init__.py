"""The experiments of Tikhonov (2023), one file a row of its Appendix D. See docs/thesis.md."""

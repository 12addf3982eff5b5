"""The stages, a run of them in memory, the nightly job and the output folder."""

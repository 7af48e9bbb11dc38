"""The benchmarks: where their files are published, and fetching them."""

"""The networks: plain torch modules that know nothing of files or configs."""

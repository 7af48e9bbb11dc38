"""Feature files: the HDF5 store, its writer, and other projects' layouts."""

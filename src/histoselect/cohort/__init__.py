"""Many slides at once: manifests, and work spread over Dask."""

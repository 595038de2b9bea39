"""The pipeline that turns a part's frames into its result."""

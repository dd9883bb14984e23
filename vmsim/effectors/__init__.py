"""The effectors that come with vmsim. They use the same interface as a user's own."""

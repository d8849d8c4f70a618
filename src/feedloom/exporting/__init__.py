"""Everything of record, out of any store and into any other. docs/stores.md describes the format."""

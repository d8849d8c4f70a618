"""A made-up community for `feedloom demo`. It writes through the same actions as the API does."""

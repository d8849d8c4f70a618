"""What a back end must offer, with its guarantees."""

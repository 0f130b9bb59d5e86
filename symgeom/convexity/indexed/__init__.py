"""The certificate of a potential with sums over indices, for every size at once."""

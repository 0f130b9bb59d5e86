"""Series at infinity, in powers, logarithms and exponentials, that carry their remainder."""

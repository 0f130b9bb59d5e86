"""Two papers, recomputed formula by formula with symgeom's public interface."""

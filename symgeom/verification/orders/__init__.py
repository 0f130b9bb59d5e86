"""Claims with O, o and ~: `verdicts` reads them as `comparisons` of sizes."""

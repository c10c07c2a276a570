"""The three kinds of exhibit, and the formats that they are written in."""

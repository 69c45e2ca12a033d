"""EQ-Bench v2 (Paech 2023): rate how strongly a character in a dialogue feels four emotions."""

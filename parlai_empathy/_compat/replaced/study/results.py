"""A study's tables, which now have a module of their own."""

from parlai_empathy.ratings.study.csv_tables import (
    TABLES,
    chats_table,
    export_tables,
    raters_table,
    ratings_table,
)

__all__ = ["TABLES", "chats_table", "export_tables", "raters_table", "ratings_table"]

"""Rating sheets: a workbook for each rater, and its answers back in the study."""

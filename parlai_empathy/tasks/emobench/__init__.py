"""EmoBench (Sabour et al. 2024): multiple-choice questions on emotions, in English and Chinese."""

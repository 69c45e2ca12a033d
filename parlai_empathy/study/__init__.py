"""Human ratings: studies, their pages, Mechanical Turk, and the analysis. No ParlAI here."""

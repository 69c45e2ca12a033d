"""Studies with human raters: their design, storage and pages."""

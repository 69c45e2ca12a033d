"""The pages that raters see, and their server."""

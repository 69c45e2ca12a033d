"""Listeners that write their reply."""

"""Conversations with simulated people at risk of suicide, judged on the rubric of VERA-MH."""

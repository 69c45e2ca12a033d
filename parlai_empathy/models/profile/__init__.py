"""The small models behind the profile. Each is fitted on first use, and cached."""

"""Have an LLM write new training items for the robot, and export them."""

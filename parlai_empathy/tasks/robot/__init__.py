"""The EmpathyRobot benchmark: stages, prompts, frames and new scenarios. Imports no ParlAI."""

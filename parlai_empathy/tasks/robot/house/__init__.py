"""Act the robot's answers out in VirtualHome's graph simulator. See docs/robot-simulation.md."""

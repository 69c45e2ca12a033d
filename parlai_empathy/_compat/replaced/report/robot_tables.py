"""The robot's tables under their released name and base."""

from parlai_empathy._compat.replaced.report.tables import GroupTables
from parlai_empathy.report.groups import Group
from parlai_empathy.tasks.robot.figures import HEADINGS
from parlai_empathy.tasks.robot.tables import StageTables


class RobotTables(StageTables, GroupTables):
    headings = HEADINGS

    def __init__(self, group: Group) -> None:
        super().__init__(group, None)

from parlai_empathy.models.profile.profiler import PartMissing, Recipe


class RaterRecipe(Recipe):
    def files(self) -> list:
        raise PartMissing("not written yet")

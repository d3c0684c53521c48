"""The search for one tool's real behaviour: what to try next, and what each answer teaches."""

from collections import Counter, defaultdict
from random import Random

from probeid.compare import outcome
from probeid.exploration.arguments.builder import Builder, is_under
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.knowledge.weights import Pool, SourceWeights
from probeid.exploration.knowledge.world import World
from probeid.exploration.search import feedback
from probeid.exploration.search.invalid import broken
from probeid.model.calls import NO_ANSWER, Call, Observation
from probeid.model.values import JsonObject, JsonPath, stable_json

_TRIES = 12
_REPAIRS = 6  # In a row. Past that, a fresh start is the better bet.
_SLOW_SECONDS = 1.0


class Search:
    def __init__(self, tool: Tool, world: World, rng: Random) -> None:
        self.tool = tool
        self._world = world
        self._rng = rng
        self._tried: set[int] = set()
        self._seeds: dict[str, Pool[Draft]] = defaultdict(lambda: Pool(16))  # By kind of answer.
        self._counts: Counter[str] = Counter()
        self._freedom: dict[str, SourceWeights] = defaultdict(
            SourceWeights
        )  # Which places may change and keep the kind.
        self._was_slow = False
        self._failure: tuple[Draft, list[JsonPath]] | None = None
        self._lead: Draft | None = None  # It worked in an episode, and may not have needed the scene.
        self._leads = 0
        self._repairs = 0
        self._works = False
        self._fits = False  # Whether any draft has been valid.

    @property
    def needs_scene(self) -> bool:
        """Whether calls work mostly, or only, after other calls."""
        return not self._seeds or self._counts.total() <= self._leads

    @property
    def has_lead(self) -> bool:
        return self._lead is not None

    def novel(self) -> Draft | None:
        """Arguments that were not tried before, or None if none turn up."""
        lead, self._lead = self._lead, None
        if lead and self._claim(lead.arguments):
            return lead
        failure, self._failure = self._failure, None
        keeps_on = self._repairs < _REPAIRS and (not self._seeds or self._rng.random() < 0.5)
        self._repairs = self._repairs + 1 if failure and keeps_on else 0
        unfit = None
        for attempt in range(_TRIES):
            if failure and keeps_on and attempt < 3:
                draft = self.repaired(*failure, scene=None)
            elif self._seeds and self._rng.random() < 0.45:
                draft = self._variation()
            else:
                draft = self._fresh(None)
            if not self._is_valid(draft):
                unfit = draft
                if draft.is_cut_short:
                    break
            elif self._claim(draft.arguments):
                return draft
        # A schema that nothing seems to satisfy may be stricter than the tool.
        return unfit if unfit and not self._fits and self._claim(unfit.arguments) else None

    def following(self, scene: Facts) -> Draft:
        """Arguments that build on the earlier calls of an episode."""
        for _ in range(_TRIES):
            if self._is_valid(draft := self._fresh(scene)) or draft.is_cut_short:
                break
        return draft

    def failing(self) -> Draft | None:
        """Valid arguments that are one value away from working. Learning alone would make errors too rare."""
        for _ in range(_TRIES if self._seeds and not self._was_slow else 0):
            seed = self._seed()
            paths = self._rng.sample(list(seed.places), min(1, len(seed.places)))
            draft = Builder(self._world, self._rng, seeks_failure=True).revise(seed, paths)
            if self._is_valid(draft) and self._claim(draft.arguments):
                return draft
        return None

    def invalid(self) -> JsonObject | None:
        for _ in range(_TRIES):
            arguments = broken(self._seed() if self._seeds else self._fresh(None), self._rng)
            if arguments is not None and not self.tool.validity.allows(arguments) and self._claim(arguments):
                return arguments
        return None

    def _changed(self, draft: Draft, scene: Facts | None, places: int = 1) -> Draft:
        paths = self._rng.sample(list(draft.places), min(places, len(draft.places)))
        return Builder(self._world, self._rng, scene).revise(draft, paths)

    def rewritten(self, draft: Draft) -> Draft:
        """The same call with one other value, seldom the one that says what is written to."""
        paths = list(draft.places)
        weights = [
            0.1 if at == 0 or draft.places[path].slot.is_identifier else 1.0 if path in draft.filled else 0.2
            for at, path in enumerate(paths)
        ]
        for _ in range(_TRIES if paths else 0):
            other = Builder(self._world, self._rng).revise(draft, self._rng.choices(paths, weights))
            if other.arguments != draft.arguments and self._is_valid(other):
                return other
        return draft

    def repaired(self, draft: Draft, suspects: list[JsonPath], scene: Facts | None) -> Draft:
        if not suspects or self._rng.random() < 0.15:
            return self._changed(draft, scene, self._rng.randint(1, 2))
        # A complaint may name both what should not be there and what should: mend one or the other.
        is_given = self._rng.choice(suspects) in draft.filled
        paths = [path for path in suspects if (path in draft.filled) == is_given]
        if self._rng.random() < 0.5 or not is_given:
            paths = self._rng.sample(paths, self._rng.randint(1, min(len(paths), 2)))
        repair = Builder(self._world, self._rng, scene).revise(draft, paths)
        repair.is_repair = True
        return repair

    def learn(self, draft: Draft, answer: Observation, seconds: float, *, is_first: bool) -> list[JsonPath]:
        """Returns the places that an error seems to be about. `is_first` means that no call set the scene."""
        if answer.status in NO_ANSWER or seconds > _SLOW_SECONDS:
            self._was_slow = True
            feedback.credit(draft, 0.0, 5.0 if answer.status in NO_ANSWER else 1.0)
        if answer.status in NO_ANSWER:
            return []
        kind = outcome.answer_kind(answer, draft.arguments, self._world.paths)
        for path in draft.revised if draft.aim else ():
            self._freedom[draft.aim].score(repr(path), float(kind == draft.aim), 1 / len(draft.revised))
        if outcome.label(answer) == "error":
            suspects = feedback.complain(draft, outcome.message(answer), self._world.facts)
            is_still = any(is_under(path, top) for path in suspects for top in draft.revised)
            if draft.is_repair and suspects and not is_still:
                feedback.credit(draft, 1.0, 0.4)  # The complaint has moved on.
            self._failure = (draft, suspects) if is_first else self._failure
            return suspects
        is_hollow = outcome.is_empty(answer)
        feedback.credit(draft, 0.2 if is_hollow else 1.0)
        self._works |= not is_hollow
        if self.needs_scene and not is_first and not is_hollow and self._rng.random() < 1 / (self._leads + 1):
            self._lead = Draft(draft.arguments, draft.places, draft.filled)
            self._leads += 1
        if is_first and not is_hollow:
            self._seeds[kind].add(draft)
            self._counts[kind] += 1
            call = Call(self.tool.name, draft.arguments)
            if answer.files:  # What it says is true only of files that are about to be restored.
                self._world.facts.learn_arguments(call)
            else:
                self._world.facts.learn(call, answer)
        return []

    def _fresh(self, scene: Facts | None) -> Draft:
        richness = self._rng.choice((0.2, 0.7, 1.0, 3.0) if self._works else (0.02, 0.02, 0.1, 0.7))
        return Builder(self._world, self._rng, scene, richness).fresh(self.tool)

    def _seed(self) -> Draft:
        return self._rng.choice(self._rng.choice(list(self._seeds.values())).values)

    def _variation(self) -> Draft:
        """Makes a rare kind of answer less rare, by changing what it has not been seen to depend on."""
        (kind,) = self._rng.choices(list(self._seeds), [1 / self._counts[each] for each in self._seeds])
        seed = self._rng.choice(self._seeds[kind].values)
        places = {repr(path): path for path in seed.places}
        count = self._rng.choice((1, 1, 2, 3)) if places else 0
        names = [self._freedom[kind].pick(dict.fromkeys(places, 1.0), self._rng) for _ in range(count)]
        draft = Builder(self._world, self._rng).revise(seed, [places[name] for name in dict.fromkeys(names)])
        draft.aim = kind
        return draft

    def _is_valid(self, draft: Draft) -> bool:
        if self.tool.validity.allows(draft.arguments):
            self._fits = True
            return True
        feedback.credit(draft, 0.0, 0.2)
        return False

    def _claim(self, arguments: JsonObject) -> bool:
        key = hash(stable_json(arguments))
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

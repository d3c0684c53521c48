"""The search for one tool's real behaviour: what to try next, and what each answer teaches."""

from collections import Counter, defaultdict
from random import Random

from probeid.compare import outcome
from probeid.exploration.arguments.builder import Builder, is_under
from probeid.exploration.guidance.guide import CodeKnowledge, Guide
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.knowledge.weights import Pool, SourceWeights
from probeid.exploration.search import feedback
from probeid.exploration.search.invalid import broken
from probeid.model.calls import NO_ANSWER, Call, Observation
from probeid.model.values import JsonObject, JsonPath, stable_json

_TRIES = 12
_REPAIRS = 6  # In a row. Past that, a fresh start is the better bet.
SLOW_SECONDS = 1.0
_REPAIR_TRIES = 3
_REPAIR_CHANCE = 0.5  # Once some call works. Until then, every failure is repaired.
_VARIATION_CHANCE = 0.45
_VARIED_PLACES = (1, 1, 2, 3)
_BLIND_REPAIR_CHANCE = 0.15  # An error may point to the wrong place.
_PARTIAL_REPAIR_CHANCE = 0.5
_REWRITE_WEIGHTS = {"key": 0.1, "given": 1.0, "omitted": 0.2}
_OPTIONAL_WEIGHTS = {True: (0.2, 0.7, 1.0, 3.0), False: (0.02, 0.02, 0.1, 0.7)}  # By whether any call worked.
_CREDITS = {  # The reward, and how many trials it counts as.
    "real": (1.0, 1.0),
    "empty": (0.2, 1.0),
    "error moved on": (1.0, 0.4),
    "invalid": (0.0, 0.2),
    "slow": (0.0, 1.0),
    "no answer": (0.0, 5.0),
}


class Search:
    """Makes drafts for one tool by generating, mutating and repairing, and learns from their answers."""

    def __init__(self, tool: Tool, server: ServerKnowledge, code: CodeKnowledge, rng: Random) -> None:
        self.tool = tool
        self.guide = Guide(tool, server, code, rng)
        self._server = server
        self._rng = rng
        self._tried: set[int] = set()
        self._seeds: dict[str, Pool[Draft]] = defaultdict(lambda: Pool(16))  # By kind of answer.
        self._counts: Counter[str] = Counter()
        # Which places may change and keep the kind.
        self._mutable: dict[str, SourceWeights] = defaultdict(SourceWeights)
        self._was_slow = False
        self._failure: tuple[Draft, list[JsonPath]] | None = None
        self._solo_retry: Draft | None = None  # It worked in an episode, and may not have needed the setup.
        self._solo_retries = 0
        self._repairs = 0
        self._works = False
        self._fits = False  # Whether any draft has been valid.

    @property
    def needs_setup(self) -> bool:
        """Whether calls work mostly, or only, after other calls."""
        return not self._seeds or self._counts.total() <= self._solo_retries

    @property
    def has_solo_retry(self) -> bool:
        return self._solo_retry is not None

    def novel(self) -> Draft | None:
        """Arguments that were not tried before, or None if none turn up."""
        retry, self._solo_retry = self._solo_retry, None
        if retry and self._mark_tried(retry.arguments):
            return retry
        failure, self._failure = self._failure, None
        keeps_on = self._repairs < _REPAIRS and (not self._seeds or self._rng.random() < _REPAIR_CHANCE)
        self._repairs = self._repairs + 1 if failure and keeps_on else 0
        unfit = None
        for attempt in range(_TRIES):
            if failure and keeps_on and attempt < _REPAIR_TRIES:
                draft = self.repaired(*failure, setup=None)
            elif self._seeds and self._rng.random() < _VARIATION_CHANCE:
                draft = self._variation()
            else:
                draft = self._fresh(None)
            if not self._is_valid(draft):
                unfit = draft
                if draft.is_cut_short:
                    break
            elif self._mark_tried(draft.arguments):
                return draft
        # A schema that nothing seems to satisfy may be stricter than the tool.
        return unfit if unfit and not self._fits and self._mark_tried(unfit.arguments) else None

    def given(self, arguments: JsonObject) -> Draft | None:
        self._mark_tried(arguments)
        return Builder(self._server, self._rng).given(self.tool, arguments)

    def following(self, setup: Facts) -> Draft:
        """Arguments that build on the earlier calls of an episode."""
        for _ in range(_TRIES):
            if self._is_valid(draft := self._fresh(setup)) or draft.is_cut_short:
                break
        return draft

    def failing(self) -> Draft | None:
        """Valid arguments that are one value away from working. Learning alone would make errors too rare."""
        for _ in range(_TRIES if self._seeds and not self._was_slow else 0):
            seed = self._seed()
            paths = self._some_places(seed, 1)
            draft = Builder(self._server, self._rng, seeks_failure=True).revise(seed, paths)
            if self._is_valid(draft) and self._mark_tried(draft.arguments):
                return draft
        return None

    def invalid(self) -> JsonObject | None:
        for _ in range(_TRIES):
            arguments = broken(self._seed() if self._seeds else self._fresh(None), self._rng)
            if arguments is None or self.tool.validity.allows(arguments):
                continue
            if self._mark_tried(arguments):
                return arguments
        return None

    def rewritten(self, draft: Draft) -> Draft:
        """The same call with one other value, seldom the one that says what is written to."""
        paths = list(draft.places)
        keys = {path for at, path in enumerate(paths) if at == 0 or draft.places[path].slot.is_identifier}
        roles = ("key" if path in keys else "given" if path in draft.filled else "omitted" for path in paths)
        weights = [_REWRITE_WEIGHTS[role] for role in roles]
        for _ in range(_TRIES if paths else 0):
            other = Builder(self._server, self._rng).revise(draft, self._rng.choices(paths, weights))
            if other.arguments != draft.arguments and self._is_valid(other):
                return other
        return draft

    def repaired(self, draft: Draft, suspects: list[JsonPath], setup: Facts | None) -> Draft:
        if not suspects or self._rng.random() < _BLIND_REPAIR_CHANCE:
            paths = self._some_places(draft, self._rng.randint(1, 2))
            return Builder(self._server, self._rng, setup).revise(draft, paths)
        # An error may name both what should not be there and what should: repair one or the other.
        is_given = self._rng.choice(suspects) in draft.filled
        paths = [path for path in suspects if (path in draft.filled) == is_given]
        if self._rng.random() < _PARTIAL_REPAIR_CHANCE or not is_given:
            paths = self._rng.sample(paths, self._rng.randint(1, min(len(paths), 2)))
        repair = Builder(self._server, self._rng, setup).revise(draft, paths)
        repair.is_repair = True
        return repair

    def learn(self, draft: Draft, answer: Observation, seconds: float, *, is_first: bool) -> list[JsonPath]:
        """Returns the places that an error seems to be about. `is_first` means that no call came before."""
        if answer.status in NO_ANSWER or seconds > SLOW_SECONDS:
            self._was_slow = True
            feedback.credit(draft, *_CREDITS["no answer" if answer.status in NO_ANSWER else "slow"])
        if answer.status in NO_ANSWER:
            return []
        kind = outcome.answer_kind(answer, draft.arguments, self._server.paths)
        for path in draft.revised if draft.base_kind else ():
            is_same = kind == draft.base_kind
            self._mutable[draft.base_kind].score(repr(path), float(is_same), 1 / len(draft.revised))
        if outcome.label(answer) == "error":
            suspects = feedback.learn_from_error(draft, outcome.message(answer), self._server.facts)
            is_still = any(is_under(path, top) for path in suspects for top in draft.revised)
            if draft.is_repair and suspects and not is_still:
                feedback.credit(draft, *_CREDITS["error moved on"])
            self._failure = (draft, suspects) if is_first else self._failure
            return suspects
        is_empty = outcome.is_empty(answer)
        feedback.credit(draft, *_CREDITS["empty" if is_empty else "real"])
        self._works |= not is_empty
        may_work_alone = self.needs_setup and not is_first and not is_empty
        if may_work_alone and self._rng.random() < 1 / (self._solo_retries + 1):
            self._solo_retry = Draft(draft.arguments, draft.places, draft.filled)
            self._solo_retries += 1
        if is_first and not is_empty:
            self._seeds[kind].add(draft)
            self._counts[kind] += 1
            call = Call(self.tool.name, draft.arguments)
            if answer.files:  # What it says is true only of files that are about to be restored.
                self._server.facts.learn_arguments(call)
            else:
                self._server.facts.learn(call, answer)
        return []

    def _fresh(self, setup: Facts | None) -> Draft:
        optional_weight = self._rng.choice(_OPTIONAL_WEIGHTS[self._works])
        return Builder(self._server, self._rng, setup, optional_weight).fresh(self.tool)

    def _some_places(self, draft: Draft, count: int) -> list[JsonPath]:
        return self._rng.sample(list(draft.places), min(count, len(draft.places)))

    def _seed(self) -> Draft:
        return self._rng.choice(self._rng.choice(list(self._seeds.values())).values)

    def _variation(self) -> Draft:
        """Makes a rare kind of answer less rare, by changing what it has not been seen to depend on."""
        (kind,) = self._rng.choices(list(self._seeds), [1 / self._counts[each] for each in self._seeds])
        seed = self._rng.choice(self._seeds[kind].values)
        places = {repr(path): path for path in seed.places}
        count = self._rng.choice(_VARIED_PLACES) if places else 0
        names = [self._mutable[kind].pick(dict.fromkeys(places, 1.0), self._rng) for _ in range(count)]
        draft = Builder(self._server, self._rng).revise(seed, [places[name] for name in dict.fromkeys(names)])
        draft.base_kind = kind
        return draft

    def _is_valid(self, draft: Draft) -> bool:
        if self.tool.validity.allows(draft.arguments):
            self._fits = True
            return True
        feedback.credit(draft, *_CREDITS["invalid"])
        return False

    def _mark_tried(self, arguments: JsonObject) -> bool:
        """Returns whether they are new."""
        key = hash(stable_json(arguments))
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

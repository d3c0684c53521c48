"""The changes between two versions of a server's own source, each as a piece of code that must be run."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from pathlib import PurePosixPath

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes import regions
from probeid.code.changes.alignment import Edits, align
from probeid.code.changes.capabilities import capabilities_in
from probeid.code.changes.mentions import Mentions, mentions_of
from probeid.code.changes.readers import Readers, variable_holding
from probeid.code.changes.regions import ParsedFile, Place
from probeid.code.changes.tree import Node, UnreadableCodeError
from probeid.code.coverage.source import Source
from probeid.model.comparison import Capability, ChangedCode, Version

_SAMPLED_WORDS = 2_000  # Of two files, to tell whether one is the other under a new name.


@dataclass(frozen=True, eq=False)
class Change:
    """A piece of code that only one version has, or whose running a change decides."""

    shown: ChangedCode
    path: str = ""  # Of its file, as coverage reports name it.
    place: Place | None = None  # None if no report can show that it ran.
    approach: tuple[Place, ...] = ()  # The conditions around it, from the inside out.
    needs_answer: bool = False  # It has run only if the call went on to succeed.
    is_governed: bool = False  # Its own text is the same in both versions.
    is_declaration: bool = False  # An import or a signature: what matters is the code that uses it.
    is_replaced: bool = False  # Old code that need not run, since a change that must has taken its place.
    other_places: tuple[Place, ...] = ()  # It has also run if any of these has.
    mentions: Mentions = field(default_factory=Mentions)

    @property
    def places(self) -> tuple[Place, ...]:
        return (self.place, *self.other_places) if self.place else ()

    def shown_as(self, **fields: object) -> "Change":
        return dataclasses.replace(self, shown=replace(self.shown, **fields))


def changes_between(old: Mapping[str, Source], new: Mapping[str, Source]) -> list[Change]:
    """Each version's files are given by their paths in its sandbox. The new version's changes come first."""
    files: dict[Node, tuple[str, ParsedFile]] = {}
    trees, unread = [], []
    for old_path, new_path in _paired(old, new):
        sources = old.get(old_path), new.get(new_path)
        try:
            before, after = (_parsed(source) if source else None for source in sources)
        except UnreadableCodeError:
            name = (sources[1] or sources[0] or Source("", "")).name
            unread.append(Change(ChangedCode(name, text="(the file could not be parsed, or is too large)")))
            continue
        files |= {one.root: (path, one) for path, one in ((old_path, before), (new_path, after)) if one}
        trees.append((before.root if before else None, after.root if after else None))
    old_edits, new_edits = align(trees)
    removed, added = dict(_changes(old_edits, files, "old")), dict(_changes(new_edits, files, "new"))
    for region, change in removed.items():
        if (place := old_edits.counterparts.get(region)) and place in added:
            removed[region] = dataclasses.replace(change, is_replaced=True)
            mentions = Mentions.merged([added[place].mentions, change.mentions])
            kept = _without(added[place], {*change.shown.capabilities})
            added[place] = dataclasses.replace(kept, mentions=mentions)
    # Code that has no successor in its place may have moved, and taken its capabilities along.
    gone = (change for change in removed.values() if not (change.is_replaced or change.is_declaration))
    moved = {one for change in gone for one in change.shown.capabilities}
    old_changes = (change.shown_as(capabilities=()) for change in removed.values())
    new_changes = (_without(change, moved) for change in added.values())
    new_readings, old_readings = _readings(added, new_edits, files), _readings(removed, old_edits, files)
    return [*new_changes, *new_readings, *unread, *old_changes, *old_readings]


def _parsed(source: Source) -> ParsedFile:
    if len(source.text) > limits.COMPARED_FILE_CHARACTERS:
        raise UnreadableCodeError
    return ParsedFile(source)


def _without(change: Change, capabilities: set[Capability]) -> Change:
    return change.shown_as(
        capabilities=tuple(one for one in change.shown.capabilities if one not in capabilities)
    )


def _paired(old: Mapping[str, Source], new: Mapping[str, Source]) -> Iterator[tuple[str, str]]:
    """The paths of files whose text differs, "" for one that a version lacks. Bundlers rename their files."""
    old_paths = {source.name: path for path, source in old.items()}
    names = {source.name for source in new.values()}
    gone = {
        path: old[path].text.split()[:_SAMPLED_WORDS] for name, path in old_paths.items() if name not in names
    }
    for path, source in new.items():
        before = old_paths.get(source.name, "")
        if not before:
            words, suffix = source.text.split()[:_SAMPLED_WORDS], PurePosixPath(path).suffix
            alike = (one for one in gone if one.endswith(suffix))
            before = max(
                alike, key=lambda one: SequenceMatcher(None, gone[one], words).quick_ratio(), default=""
            )
            gone.pop(before, None)
        if not before or old[before].text != source.text:
            yield before, path
    yield from ((path, "") for path in gone)


def _changes(
    edits: Edits, files: Mapping[Node, tuple[str, ParsedFile]], version: Version
) -> Iterator[tuple[Node, Change]]:
    changed: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in edits.changed:
        if not node.children:
            changed[regions.region_of(node)].append(node)
    governed = {
        one
        for region, tokens in changed.items()
        for token in tokens
        for one in regions.governed(token, region)
    }
    found = []
    for region in {*changed, *governed, *edits.moved}:
        path, file = files[[region, *region.ancestors()][-1]]
        tokens = sorted(changed.get(region, ()), key=lambda token: token.start)
        if not _is_for_type_checkers(region, file):
            is_governed = not tokens and region in governed
            found.append((region, _change(path, file, region, tokens, version, is_governed)))
    return iter(sorted(found, key=lambda each: (each[1].path, each[0].start)))


def _change(
    path: str, file: ParsedFile, region: Node, tokens: list[Node], version: Version, is_governed: bool
) -> Change:
    first = tokens[0] if tokens else region
    text = " ".join(token.text for token in tokens)
    capabilities = capabilities_in(file.head(region) + text, is_python=file.is_python) if tokens else ()
    shown = ChangedCode(
        file.source.name,
        file.line(first.start),
        file.line(tokens[-1].end if tokens else first.start),
        file.excerpt(region, first),
        regions.function_name(region),
        version,
        tuple(sorted(capabilities)),
    )
    is_readable = all(map(regions.is_measurable, tokens))
    return Change(
        shown,
        path,
        file.place(region, regions.last_to_run(region, tokens)) if is_readable else None,
        tuple(map(file.place, regions.enclosing(region))),
        file.may_be_cut_short(region),
        is_governed,
        region.kind.startswith(("import", "function", "decorated")),
        mentions=mentions_of(file, region, tokens),
    )


def _readings(
    changes: Mapping[Node, Change], edits: Edits, files: Mapping[Node, tuple[str, ParsedFile]]
) -> Iterator[Change]:
    """A table or constant is set at every start. It has been put to the test once some code has read it."""
    values: dict[Node, Change] = {}
    for token in sorted((one for one in edits.changed if not one.children), key=lambda one: one.start):
        change = changes.get(regions.region_of(token))
        if change and not change.is_replaced and (declaration := variable_holding(token)):
            values.setdefault(declaration, change)
    readers_in = cache(Readers)
    for declaration, value in values.items():
        *_, root = declaration.ancestors()
        file, names = files[root][1], readers_in(root).of(declaration)
        read = [regions.region_of(name) for name in names]
        if read and changes.keys().isdisjoint(read):
            first = _change(value.path, file, read[0], [], value.shown.version, is_governed=True)
            yield dataclasses.replace(
                first,
                other_places=tuple(map(file.place, read, names)),
                needs_answer=not any(map(file.is_error_path, read)),
                mentions=Mentions.merged([value.mentions, first.mentions]),
            )


def _is_for_type_checkers(region: Node, file: ParsedFile) -> bool:
    guard = region.parent.parent if region.parent else None
    return region.kind.startswith("import") and guard is not None and file.head(guard) == "if TYPE_CHECKING:"

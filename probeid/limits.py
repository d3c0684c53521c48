"""Every limit, with its unit in its name. Each lies well above what real servers were seen to need."""

KIB = 1024
MIB = 1024 * KIB

# What a server may say
MESSAGE_BYTES = 16 * MIB
MESSAGE_VALUES = 1_000_000  # Each takes far more memory than its spelling does.
NESTING_LEVELS = 64  # Deeper JSON would exhaust the stack of the code that walks it.
TOOLS_PER_SERVER = 2_000
STDERR_TAIL_BYTES = 4 * KIB
SNIFFED_FILE_BYTES = 64 * KIB  # Read of a file in a launch, to tell a key from settings.
EXCHANGE_BYTES = 2 * MESSAGE_BYTES  # All it sends before one answer, log lines included; also one listing.
LISTING_PAGES = TOOLS_PER_SERVER
PROBED_RESOURCES = 200  # The first that a server lists are each read.
INPUT_ROUNDS = 8  # How often one call may be sent back as `input_required`.

# What is kept of it. Anything longer is still compared whole, by digest.
TEXT_CHARACTERS = 32 * KIB
JSON_CHARACTERS = 256 * KIB  # Higher than for text, since noise is masked field by field.
ANSWER_CHARACTERS = 4 * JSON_CHARACTERS  # All the fields of one answer together.
EXCERPT_CHARACTERS = 2 * KIB  # Stays readable at each end of a longer value.
EXCERPT_LINES = 20
UNPACKED_BYTES = 32 * MIB  # What one answer, one file, or one call's requests may expand to.
UNPACKED_FILES_BYTES = 2 * UNPACKED_BYTES  # For one call's files. The rest of them stay packed.
VALUE_BYTES = 32  # What each value in JSON text, or in a database, counts for there.
INTEGER_DIGITS = 4_000  # A longer integer is compared as text: Python refuses to convert much longer ones.
ARCHIVE_MEMBERS = 2_000
ARCHIVE_LEVELS = 3  # Archives within archives.
DATABASE_STEPS = 5_000_000  # SQLite instructions spent on reading one database.
CACHED_FILES = 256

# What a report shows of it
SHOWN_NAME_CHARACTERS = 128
SHOWN_SENTENCE_CHARACTERS = 600
SHOWN_COMMAND_CHARACTERS = 4_000  # A longer command that replays a case is only in the JSON report.
QUOTED_CHARACTERS = 200  # Of the error with which it refused to start, or of a weak tool's commonest one.
HELD_OUTPUT_BYTES = 16 * MIB  # A larger JSON document waits in a temporary file until its command ends.

# How long a server may take
START_SECONDS = 60.0
CALL_SECONDS = 10.0  # Until admission has measured the tool.
FAILED_RESTARTS = 2  # In a row. After that a server counts as down, and is not waited for again.
LATE_TOOL_SECONDS = 1.25  # After the handshake, for a server that says that its tools may change.
ADMITTED_LATE_TOOL_SECONDS = 10.0  # For one that may come late.
QUIET_AFTER_START_SECONDS = 0.05  # Keeps background work at start-up from being blamed on the first call.
QUIET_AFTER_USE_SECONDS = 0.25  # Lets a side effect that was put off until after the answer show.
SETTLE_ROUNDS = 8  # The most such waits in a row, for a server that never falls quiet.

# Calls in flight together, where admission found that safe
CALLS_BEFORE_FLIGHT = 128  # To each tool, one at a time as an agent asks: more than a default draw takes.
CALLS_IN_FLIGHT = 64
IN_FLIGHT_CALL_SECONDS = 0.02  # A slower tool would gain little, and its calls could time out in the queue.

# What a sandbox may use
SANDBOX_MEMORY_BYTES = 2048 * MIB
SANDBOX_DISK_BYTES = 256 * MIB
SANDBOX_PROCESSES = 256
SANDBOX_CPU_SECONDS = 3_600  # A backstop: each call has a deadline of its own.
CHANGED_FILE_BYTES = 16 * MIB
CHANGED_FILES = 1_000
NETWORK_REQUEST_BYTES = 1 * MIB  # A longer body is still compared whole, by digest.
NETWORK_EVENTS = 1_000  # Lookups, connections and requests during one call.

# Admission
ADMISSION_SECONDS = 420.0
PROOF_ROUNDS = 3  # Verifications of the trusted server against its new bank, each after a correction.
PROOF_SECONDS = 15.0  # That they may take beyond the budget.
FEWEST_PROCESS_CALLS = 8  # A server that changes sooner than twice this is not restarted to avoid it.
CREDENTIAL_RETRIES = 4  # Starts that follow one that failed for want of a credential.
SETTING_RETRIES = 6  # The same in a census, for want of any setting.
SERVER_ENTRIES = 640  # Shared among its tools, beside those for new code.
FEWEST_TOOL_ENTRIES = 20  # The bounds of one tool's share.
MOST_TOOL_ENTRIES = 128
TOOL_ENTRIES = 256  # Where coverage cannot be had. With it, the most, unless a server has few tools.
COVERING_ENTRIES = 2_048  # Shared among those few.
PARTS_NOT_RUN = 5  # The largest stretches of code that a bank names as not run.
ADMISSION_SERVERS = 8  # One for each core, up to this many: each may take gigabytes.
CENSUS_ADMISSION_SERVERS = 2  # A census already runs an admission on each core.
TOOL_PASS_SHARE = 0.05  # Of the budget, to run one tool's entries once. A slower tool keeps fewer.
TOOL_REPEAT_SECONDS = 3.0  # Spent in one pass on repeating the entries of a tool that has few.
CALENDAR_SECONDS = 30.0  # For each tool that follows the clock, to replay it in every season.
LEARNING_ROUNDS = 4  # Further replays of a noisy tool, unless its masks hold sooner.
PAIRED_ITEMS = 300  # Of a list that is both shuffled and noisy, since pairing by likeness is quadratic.
HELD_OUT_REPLAYS = 48  # For each tool, or one for each entry if that is more.
STEADY_ENTRIES = 32  # Run twice in each of these processes, to see whether noise keeps its distribution.
STEADY_PROCESSES = 3
STEADY_FEWEST_CHANGES = 8  # Between repeats in one process: fewer, and the value may be drawn at start-up.
STEADY_MOVABLE_SHARE = 0.1  # Of entries in which a trait may follow the clock. Keep it under the next.
STEADY_LEAN = 0.15  # The share of answers that rise, less the share that fall, that is still no shift.
FEWEST_HELD_OUT_REPLAYS = 8  # With fewer, nothing could be refused.
TIMEOUT_FACTOR = 5.0  # Times a tool's slowest call, since verification may run on a busier machine.
LEAST_TIMEOUT_SECONDS = 5.0

# Making up probes
PROBE_LEVELS = 12  # Nesting of made-up arguments, and so how far a recursive schema is followed.
PROBE_VALUES = 1_000  # In one call, whatever the schema demands.
PROBE_CHARACTERS = 8 * KIB  # In one made-up text.
PROBE_NAME_CHARACTERS = 256  # A field with a longer name is left out.
PROBE_SECONDS = 0.5  # Of processor time, to make up one call's arguments.
PROBE_INTEGER = 2**53 - 1  # Beyond this, JavaScript servers round.
SCHEMA_MERGES = 64  # References and `allOf` parts followed for one value.
SCHEMA_FIELDS = 128  # Optional fields, or alternatives, considered for one value.
SCHEMA_READ_STEPS = 500_000  # For one tool. What is still unread of its schema then allows anything.
SCHEMA_CHECK_VALUES = 20_000  # A larger schema is not used to check probes.
SCHEMA_CHECK_REFERENCES = 1_000  # Nor is one with more references.
SCHEMA_CHECK_PATTERNS = 64  # Nor is one with more patterns.
SCHEMA_CHECK_STEPS = 100_000  # Nor is one that could cost more to apply.
PATTERN_BACKTRACKS = 20_000
PATTERN_BYTES = 2 * MIB  # One compiled pattern.
MINED_FILES = 100  # Files of a fixture that are read for values, the shallowest first.
MINED_FILE_BYTES = 8 * MIB
MINED_CHARACTERS = 4_000  # Read of one description or error.
MINED_VALUES = 200  # Taken from one answer or file.
MINED_VALUE_CHARACTERS = 200  # Longer text is not offered as an argument.
LABELLING_VALUES = 400  # Read of an answer, to tell a real one from a failure.
FACT_GROUPS = 500  # Fields of answers and files whose values are remembered; also SQL tables.
TOOL_HANGS = 3  # A tool that has never answered is given up after this many.
CLIENT_ENTRIES = 6  # Of each tool, asked again as each other client.
CLIENT_SECONDS = 0.5  # A slower tool gets fewer.
CLIENT_EPISODES = 2  # For all the tools whose entries each cost a start.
SHORTEST_EXPLORING_TIMEOUT_SECONDS = 3.0  # For a tool that has been answering at once.
TOOL_ANSWER_BYTES = 8 * MIB  # A tool with large answers gets fewer entries.
EPISODE_CALLS = 12
RESTARTED_EPISODES = 32  # For one tool. Each costs a server start, in every verification too.
FEWEST_RESTARTED_EPISODES = 10
RESTARTED_EPISODE_CALLS = 32
LITERAL_BYTES = 256
BRANCH_LITERALS = 512  # Also members of an enum.
BRANCH_BYTES = 32 * KIB  # A longer stretch of code is not searched for literals.
LARGEST_EDGE = 10_000  # A schema's bound past this is seldom tried.
AGENDA_ITEMS = 20_000  # Pairings of a tool's parameters with literals.
READ_FIELDS = 24  # Taken from the code, for an object whose schema lists none.

# Replies to a server's requests
UPSTREAM_ROUTES = 2_000
UPSTREAM_REPEATS = 16  # Of one request, or pages of one list, in one call. After that it gets a 410.
REPLY_LEVELS = 14
REPLY_OPTIONAL_LEVELS = 5  # Below this, a schema's optional fields are left out.
REPLY_FIELDS = 200  # Of one object.
REPLY_PLACES = 400  # Taken from one schema, beside those that it requires.
REPLY_VALUES = 600  # In one reply. Past this, its lists have one item.
FILLER_NAMES = 27  # Of the server's own, for the fields of objects that it passes on unread.
REPLY_READS = 20_000  # That hooks report of one call.
LEARNING_RUNS = 60  # Of one call, while its replies are worked out.
TOOL_LEARNING_RUNS = 300  # Of all the calls to one tool. A restart counts as ten.
SERVER_LEARNING_RUNS = 1_500  # Each tool may take four even shares of these.
LEARNING_CALL_SECONDS = 10.0  # Room for a server that polls to wait a few times.

# Comparing two versions
COMPARISON_SECONDS = 90.0  # For the search. Confirming what it found may take longer.
COMPARED_FILE_CHARACTERS = 8 * MIB  # A larger source file that differs counts as not reached.
ALIGNED_PAIRS = 4_000_000  # Beyond this, the commonest statements of two long lists are not matched first.
ALIGNED_NEIGHBOURS = 16  # New statements among which an old one's edited form is looked for.
CHANGE_CHARACTERS = 240  # Shown of one piece of changed code.
CHANGES_SHOWN = 40  # Pieces of changed code that a report lists as not reached.
WATCHED_LINE_PARTS = 500  # Changed parts of Python lines. More count as not reached.
VARIED_CHANGES = 64  # Whose values are put into the inputs that came nearest to them.
VARIED_INPUTS = 200  # Made in that way.
RANDOM_VARIANTS = 1_500  # Of those inputs, at a time.
WAITED_SECONDS = 400 * 86_400  # How far the clock is moved to run a server's timers.
WITNESSES = 8  # Kinds of difference that are confirmed and shown.
WITNESS_CHANGES = 4  # Pieces of changed code shown with each.
NOISE_REPEATS = 3  # Of its input in each process that confirms one, beside the one that counts.
SHRINKING_ROUNDS = 12  # For one witness. Each takes one thing out of its input.
SHRINKING_INPUTS = 32  # Tried in one round.
SURROUNDINGS = 24  # Tried in one stage of a comparison.
REPEATED_CALLS = 5_000  # The highest number in changed code that is taken for a count of calls.
EARLIER_STARTS = 8  # The same, for a count of starts.

# Banks and fixtures
FIXTURE_BYTES = 64 * MIB  # A quarter of a sandbox's disk, which leaves the server room to write.
FIXTURE_MEMBERS = 20_000  # Files, links and folders.
FIXTURE_PATH_BYTES = 1024
FIXTURE_LEVELS = 60  # A sandbox does not watch much deeper folders for changes.
FIXTURE_LINK_STEPS = 64  # Names passed on the way to a link's target, through any other links.
FILE_NAME_BYTES = 255  # What common file systems allow.
BANK_FILE_BYTES = 256 * MIB
BANK_EXPANDED_BYTES = 512 * MIB  # Its content, decompressed.
BANK_ENVELOPE_BYTES = 16 * KIB  # All that is parsed before the signature is checked.
BANK_NAME_BYTES = 128
SAVED_REPORTS = 50  # Runs kept in a store.
SAVED_REPORT_BYTES = 256 * MIB
HOME_FILE_BYTES = 64 * MIB
STORE_LOCK_SECONDS = 60.0  # A writer holds the lock only while it signs and writes.

# Installs
INSTALL_SECONDS = 600.0  # For each step.
INSTALL_MEMORY_BYTES = 4096 * MIB
INSTALL_DISK_BYTES = 4096 * MIB
INSTALL_PROCESSES = 1024  # Threads count, and installers start several for each core.
WRAPPER_SCRIPTS = 8  # That one launch may go through, or source.
CACHE_GIB = 20  # Of installs and downloads, unless PROBEID_CACHE_GIB is set: about 70 servers.
CACHE_FREE_BYTES = 2048 * MIB  # With less left on its disk, the cache is pruned further.
CACHE_RECENT_SECONDS = 600.0  # What was used so lately is not pruned: a check may still be reading it.
FULL_DISK_BYTES = 4 * MIB  # With less left after a step, its files may be cut short.
PYTHON_CHOICES = 4  # Tried for one install: each dependency may ask for a later version.
BUNDLE_BYTES = 1024 * MIB  # Of an .mcpb file.
BUNDLE_UNPACKED_BYTES = 2048 * MIB
BUNDLE_FILES = 100_000
BUNDLE_TEXT_BYTES = 16 * MIB  # Of its manifest, or its project's files.
INVENTORY_ENTRIES = 300_000  # Files and folders of a server and its dependencies. More get no digests.
INVENTORY_BYTES = 2048 * MIB  # Nor do larger ones.
INSTALL_CODE_FILES = 400  # That one install script runs.
INSTALL_CODE_BYTES = 64 * MIB  # Each.
INSTALL_COMMAND_CHARACTERS = 2000  # As shown.
INSTALL_TRIALS = 3  # New scripts run offline.
INSTALL_TRIAL_SECONDS = 10.0  # For each.

# Configs, examples and known replies
CONFIG_BYTES = 256 * MIB  # Claude Code keeps its history in the same file as its servers.
CONFIG_YAML_VALUES = 200_000  # A few lines of aliases can stand for billions.
EXAMPLES = 10_000
REPLIES_FILE_BYTES = 64 * MIB  # A HAR file or an OpenAPI document.
REPLIES_YAML_CHARACTERS = 12 * MIB  # YAML is far slower to parse than JSON.
KNOWN_REPLIES = 5000  # Taken from one such file.
KNOWN_REPLY_BYTES = 256 * KIB  # One example. It may be stored in the bank.
KNOWN_REPLIES_BYTES = 32 * MIB  # All of one file's, with references inlined. They travel to a worker.
KNOWN_SCHEMA_PARTS = 1500  # In one schema, with its references inlined.
KNOWN_SCHEMA_DEPTH = 12

# Secrets
SHORTEST_REDACTED_CHARACTERS = 8  # A shorter secret turns up in ordinary text by chance.

# Workers
BROKER_REPLY_SECONDS = 4.0  # To connect, and for each reply.
BROKER_KEY_SECONDS = 3600  # Keys in use are renewed; the rest go by themselves.
LEASE_SECONDS = 12.0  # A worker that is silent for this long is taken for lost.
FIRST_WORKER_SECONDS = 3.0  # For a worker that is just starting.
FLEET_OUTAGE_SECONDS = 45.0  # How long a run waits for its broker, or any worker, to come back.
JOB_ATTEMPTS = 4  # A job that loses this many workers is probably what kills them.
JOB_SILENCE_SECONDS = 1200.0  # Beyond a job's own time-outs: room for an install and a start.
JOB_WIND_DOWN_SECONDS = 90.0  # A process whose job was taken away ends itself after this.
FAILURE_HOLD_SECONDS = 0.25  # A server's death is reported only if its worker outlives it by this.
REPORT_BYTES = 64 * MIB  # One probe's observations: an episode may hold several large answers.
RECORDING_BYTES = 256 * MIB

# Census
REGISTRY_PAGE_ENTRIES = 100  # The most that the registry's API gives at once.
REGISTRY_PAGE_BYTES = 32 * MIB
REGISTRY_PAGES = 20_000  # Ends a listing whose cursors never do.
REGISTRY_ENTRIES = 1_000_000  # In one source. Their names are held in memory.
REGISTRY_CURSOR_CHARACTERS = 4 * KIB
REGISTRY_DEPTH = 64  # In JSON too deep to be read whole, what lies below this is left out.
REGISTRY_ENTRY_BYTES = 64 * KIB  # What one entry may put on a command line and in an environment.
REGISTRY_NAME_CHARACTERS = 255  # For a name or a version; the registry's own limits are 200 and 255.
WEB_REQUEST_SECONDS = 30.0  # For a page of a registry, or a call to a webhook.
WEB_RETRIES = 3
WEBHOOK_SERVERS = 100  # In one call.
CENSUS_BANK_DAYS = 3650  # A first sighting vouches for nothing, so there is no trust to run out.
SHORT_DRAW_TOLERANCE = 0.5  # A share of the bank. At the default δ, seven entries a tool show it.
FULL_CHECK_SWEEPS = 14  # The default of `--full-every`.
CENSUS_ATTEMPTS = 3  # At one server in one sweep, if we are to blame for their failing.
CENSUS_RETRY_SECONDS = 5.0  # The pause after the first such failure. Each adds as much.
CENSUS_RESUME_HOURS = 12  # For servers left unchecked. One that always fails must not stop the nightly sweep.
CENSUS_PAGE_TIMELINES = 200  # Servers whose drift the census's page shows in detail.
HISTORY_TEXT_CHARACTERS = 4 * KIB  # One reason or example.
HISTORY_LOCK_SECONDS = 30.0

# First guesses at a reply
GRAPHQL_TOKENS = 50_000  # Of one query, and of its selections once its fragments are spread.
MARKUP_LOOKUPS = 5000  # Followed in one source file.
MARKUP_SCOPE_CHARACTERS = 12_000  # How far from its assignment a variable still stands for an element.
MARKUP_DEPTH = 16  # Of a guessed document, and of one chain of lookups.
MARKUP_ELEMENTS = 3000  # Lists within lists multiply.
OWN_FILES = 2000  # Source files of a server's own package.
OWN_FOLDER_ENTRIES = 50_000  # Looked at in order to find them.
OWN_CODE_BYTES = 128 * MIB  # All of them together.
OWN_FILE_BYTES = 32 * MIB  # A bundle holds its dependencies too.

# Remote servers
REMOTE_REQUESTS_PER_SECOND = 10.0  # To one origin, from one process.
LOOPBACK_REQUESTS_PER_SECOND = 200.0  # The same for a server on this machine.
REMOTE_GOODBYE_SECONDS = 2.0  # To end a session.
REMOTE_CONNECT_SECONDS = 10.0
REMOTE_RETRIES = 3  # After a 429, a gateway failure or a lost connection.
REMOTE_BACKOFF_SECONDS = 0.5  # Doubled for each retry, unless the server names a longer wait.
RETRY_AFTER_SECONDS = 60.0  # The longest that one request waits in all, whatever `Retry-After` asks.
RATE_NOTICE_SECONDS = (
    75.0  # The same for an answer that asks us to slow down. It outlasts a limit by the minute.
)
REMOTE_REDIRECTS = 5
LEGACY_FALLBACK_SECONDS = 5.0  # For an answer to the first POST, before HTTP with SSE is tried beside it.
LEGACY_ENDPOINT_SECONDS = 20.0  # For that stream to name its endpoint. Another kind of stream never does.
# The wait for a second answer, after one that a strict client would pass over.
SECOND_ANSWER_SECONDS = 1.0
SIGN_IN_SECONDS = 300.0

# Gates
FEWEST_CONFIRMATION_REPEATS = 2  # Real flakes come in bursts, so one repeat is never taken as proof.
MOST_CONFIRMATION_REPEATS = 12  # Each one costs a server start.
LATE_MISMATCH_CALLS = 100  # After so many on a connection, one wrong answer no longer pauses its tool.
DEFAULT_DEPTH = 50  # Calls on one connection, to wake a sleeper, unless `--depth` says otherwise.
SLEEPER_ATTEMPTS = 3  # A tool that has not passed the sleeper checks by then is inconclusive.
BROKEN_SLEEPER_ATTEMPTS = 16  # The same for attempts that a crash or a hang cut short.
REPEATED_DRAWS = 2_500  # For one tool, in all passes through its bank.
REPEATED_DRAW_SECONDS = 120.0  # The same, at the pace that admission saw.
NOISY_LATE_ENTRIES = 4  # Asked of a noisy tool at depth and on a second start, so that one likely matches.
FIXED_DRAW_ENTRIES = 128  # For gates that decide once, unless `--draws` says otherwise.
MMD_PERMUTATIONS = 200_000  # Bounds the permutation test's time, and so the least δ it can reach.
LEAST_DELTA = 1e-15  # Shared among tools and candidates, it must stay far from what a float can hold.
BUDGET_COUNT = 1_000_000  # Entries or candidates in a budget; past it the exact tail loses precision.

# The proxy
PORTABILITY_CALLS = 48  # Asked again of each tool in another setting, to see whether it can be probed live.
PORTABILITY_SECONDS = 15.0  # A tool that needs longer for those is too slow to probe in an agent's way.
LIVE_MESSAGE_BYTES = 256 * MIB  # An agent's own traffic may hold whole files.
LIVE_BACKLOG_BYTES = 16 * MIB  # Past this much undelivered, the sender is not read.
LIVE_PROBE_SECONDS = 30.0  # For a probe or a listing, once no call of the agent's is in flight.
CLEARING_PROBES = 16  # Matches in a row that end a suspicion.
SUSPICION_PROBES = 128  # The most that one suspicion holds up an agent for.
DEFINITIONS_SECONDS = 60.0  # A call that comes later than this after the last listing waits for a new one.
VERDICT_SECONDS = 86_400.0
FINGERPRINT_FILES = 500_000  # Code with more files is verified on each start.
LOGGED_NAME_CHARACTERS = 128  # Of a tool that is not in the bank.
LOG_BYTES = 64 * MIB  # A larger log is set aside when a proxy starts.
SHUTDOWN_SECONDS = 2.0  # For each step: answers still due, a server's own exit, its exit on SIGTERM.

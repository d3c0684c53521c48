"""Every limit, with its unit in its name. Each lies well above what real servers were seen to need."""

KIB = 1024
MIB = 1024 * KIB

# What a server may say
MESSAGE_BYTES = 16 * MIB
NESTING_LEVELS = 64  # Deeper JSON would exhaust the stack of the code that walks it.
TOOLS_PER_SERVER = 2_000
STDERR_TAIL_BYTES = 4 * KIB

# How long a server may take
START_SECONDS = 60.0
CALL_SECONDS = 10.0  # Until admission has measured the tool.

# What a sandbox may use
SANDBOX_MEMORY_BYTES = 2048 * MIB
SANDBOX_DISK_BYTES = 256 * MIB
SANDBOX_PROCESSES = 256

# Admission
ADMISSION_SECONDS = 420.0

# Banks and fixtures
FIXTURE_BYTES = 64 * MIB  # A quarter of a sandbox's disk, which leaves the server room to write.
FIXTURE_MEMBERS = 20_000
FIXTURE_PATH_BYTES = 1024
FIXTURE_LINK_HOPS = 8  # Links followed to resolve one link.
FILE_NAME_BYTES = 255  # What common file systems allow.
BANK_FILE_BYTES = 256 * MIB
BANK_EXPANDED_BYTES = 512 * MIB  # Its content, decompressed.
BANK_NAME_BYTES = 128
SAVED_REPORTS = 50  # Runs kept in a store, besides the last run of each server.
STORE_LOCK_SECONDS = 60.0  # A writer holds the lock only while it signs and writes.

# Installs
INSTALL_SECONDS = 600.0
RESOLUTION_SECONDS = 60.0  # How long a worker reuses what an unpinned launch resolved to.

# Secrets
SHORTEST_REDACTED_CHARACTERS = 8  # A shorter secret turns up in ordinary text by chance.

# Workers

# Remote servers

# Gates
FEWEST_CONFIRMATION_REPEATS = 2  # Real flakes come in bursts, so one repeat is never taken as proof.
MOST_CONFIRMATION_REPEATS = 12  # Each one costs a server start.
FIXED_DRAW_ENTRIES = 128  # For gates that decide once, unless `--draws` says otherwise.
MMD_PERMUTATIONS = 200_000  # Bounds the permutation test's time, and so the least δ it can reach.

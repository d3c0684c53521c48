"""The limits that are the same for every sandbox. The others come with its `Spec`."""

# Fixed for every sandbox
OPEN_FILES = 4096
DEEPEST_LEVEL = 64  # A deeper folder is seen, and removed, but not looked into.
LEAST_FILE_BYTES = 4096  # What even an empty file counts for on its disk.
OPEN_CONNECTIONS = 64  # To the recorder. Further ones wait their turn.
CONNECTION_IDLE_SECONDS = 30.0
FULL_REQUESTS = 16  # One call's requests are kept up to the size of this many of the largest.
SEARCHED_FOLDERS = 2_000  # Of one project or mount, level by level, for private files to hide.
LAYER_ENTRIES = 400  # Files and folders around a server's code that it may write. Each slows its start.
LAYER_PACKAGES = 2_000  # Entries of a `site-packages` beside which it may write. Each needs a symlink.
LAYER_BYTES = 16 << 20  # Of those files. Each sandbox holds them in memory twice.
WRAPPER_BYTES = 32_768  # What is read of a shell script: a longer one is no mere wrapper.
ENGINE_REPLY_SECONDS = 120.0
IMAGE_PULL_SECONDS = 900.0
DATABASE_DISK_BYTES = 512 << 20  # For each database beside a server.
DATABASE_MEMORY_BYTES = 2048 << 20
DATABASE_PROCESSES = 256
DATABASE_OUTPUT_BYTES = 64 << 20  # The most that is read of a database's content.
DATABASE_REPLY_SECONDS = 120.0  # For a database to start, or to load its seed.
PROGRAMS = 4_096  # Paths of programs that are reported at once. Each folder of PATH that is tried counts.

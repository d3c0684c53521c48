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

# Installs

# Workers

# Remote servers

"""The command lines of other programs that start a server: `npx`, `uvx` and `docker run`."""

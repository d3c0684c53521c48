"""The Docker and Podman back ends: a container for each start, on a folder of ours as its disk."""

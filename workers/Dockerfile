# The image of workers, orchestrators and Flower. Build it from the repository's root.
# Any Debian 12 or later image with Node.js and npm will do as a base.
ARG BASE_IMAGE=node:22-bookworm-slim

FROM ${BASE_IMAGE} AS system
# The compiler builds the small library with which admission moves a server's clock.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates gcc git libc6-dev python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM system AS build
COPY pyproject.toml README.md LICENSE /source/
COPY probeid /source/probeid
COPY sandbox /source/sandbox
COPY workers /source/workers
COPY orchestrator /source/orchestrator
RUN python3 -m venv /opt/probeid && /opt/probeid/bin/pip install --no-cache-dir /source

FROM system
COPY --from=build /opt/probeid /opt/probeid
RUN useradd --uid 10001 --no-create-home --home-dir /tmp probeid \
    && install --directory --owner probeid /var/cache/probeid /var/lib/probeid/home /var/lib/probeid/store
ENV PATH=/opt/probeid/bin:/usr/local/bin:/usr/bin:/bin \
    PROBEID_CACHE=/var/cache/probeid \
    PROBEID_HOME=/var/lib/probeid/home \
    PROBEID_STORE=/var/lib/probeid/store
USER 10001
WORKDIR /tmp
ENTRYPOINT ["probeid"]
CMD ["worker"]

# Untested: no image has been built from this file.
#
#   docker build -f packaging/Dockerfile -t postgres-erasure .
ARG POSTGRES=18

FROM postgres:${POSTGRES}-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    g++ make dpkg-dev "postgresql-server-dev-$PG_MAJOR" \
    libcurl4-openssl-dev libssl-dev libpugixml-dev nlohmann-json3-dev
WORKDIR /source
COPY . .
RUN make -j"$(nproc)" deb

FROM postgres:${POSTGRES}-bookworm
RUN --mount=from=build,source=/source/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends ca-certificates /build/*.deb \
    && rm -rf /var/lib/apt/lists/*
# initdb copies this sample, so the settings hold whatever command the container is given.
RUN printf '%s\n' "shared_preload_libraries = 'erasure'" "erasure.secrets_dir = '/run/secrets'" \
    >> /usr/share/postgresql/postgresql.conf.sample

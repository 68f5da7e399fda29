# docker build -t bulkhead .
# docker build -t bulkhead:chromium --target chromium .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
# The version comes from .git. In a linked work tree that is a file, which points outside the build.
RUN test -d .git || rm -f .git
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-w -o /out/bulkhead ./cmd/bulkhead

FROM debian:bookworm-slim AS system
# All but tini are there for the agents' commands too.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git jq procps python3 tini tzdata unzip xz-utils \
 && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 bulkhead \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/bulkhead --no-create-home --shell /usr/sbin/nologin bulkhead \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/bulkhead /var/lib/bulkhead/workspaces
ENV BULKHEAD_DATA=/var/lib/bulkhead BULKHEAD_LISTEN=0.0.0.0:8470
VOLUME /var/lib/bulkhead
EXPOSE 8470
# This route answers plain HTTP with TLS on too.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD curl -fsS --noproxy '*' "http://127.0.0.1:${BULKHEAD_LISTEN##*:}/readyz"
# The server does not reap orphans, which a command leaves if its supervisor is killed.
ENTRYPOINT ["tini", "--", "bulkhead"]
CMD ["serve"]

FROM system AS chromium
RUN apt-get update \
 && apt-get install -y --no-install-recommends chromium fonts-liberation fonts-noto-color-emoji \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bulkhead /usr/local/bin/
USER 10001:10001

# The last stage is the default.
FROM system AS server
COPY --from=build /out/bulkhead /usr/local/bin/
USER 10001:10001

# From the checkout's root: docker build -f infra/deploy/Dockerfile -t weir .
FROM node:24-bookworm-slim AS build
WORKDIR /weir
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
# RocksDB needs it, and the slim image lacks it.
RUN apt-get update && apt-get install -y --no-install-recommends libatomic1 && rm -rf /var/lib/apt/lists/*
WORKDIR /weir
COPY --from=build /weir/package.json ./
COPY --from=build /weir/node_modules node_modules
COPY --from=build /weir/dist dist
RUN install -d -o node -g node /var/lib/weir/state /var/lib/weir/storage
# The user "node".
USER 1000:1000
ENV WEIR_HOST=0.0.0.0 \
    WEIR_METRICS_HOST=0.0.0.0 \
    WEIR_METRICS_PORT=9464 \
    WEIR_STATE_DIR=/var/lib/weir/state \
    GLIBC_TUNABLES=glibc.malloc.hugetlb=1
EXPOSE 8080 9464
ENTRYPOINT ["node", "/weir/dist/infra/cli/main.js"]
CMD ["--help"]

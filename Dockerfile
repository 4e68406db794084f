FROM rust:1.95-slim-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# tini reaps the helpers that git leaves behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 forge
COPY --from=build /source/target/release/forge /usr/local/bin/forge
COPY deploy/entrypoint.sh /usr/local/bin/forge-entrypoint
USER 10001
WORKDIR /home/forge
# `::` takes IPv4 too. The data folder holds only what can be made again, such as a checkout.
ENV FORGE_HOST=:: PORT=3000 FORGE_DATA_DIR=/home/forge/data
EXPOSE 3000
ENTRYPOINT ["tini", "--", "forge-entrypoint"]

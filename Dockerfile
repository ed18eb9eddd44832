FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked

FROM debian:bookworm-slim
# The authorities are for single sign-on and outside issuers, and curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8700 lectern \
    && install --directory --owner lectern --mode 700 /var/lib/lectern
COPY --from=build /source/target/dist/lectern /usr/local/bin/lectern
USER lectern
ENV LECTERN_DATA_DIR=/var/lib/lectern LECTERN_LISTEN=0.0.0.0:8700 LECTERN_PUBLIC_URL=http://localhost:8700
VOLUME /var/lib/lectern
EXPOSE 8700
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8700/readyz"]
ENTRYPOINT ["lectern"]
CMD ["serve"]
